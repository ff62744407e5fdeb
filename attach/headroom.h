#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace biopsy {

// How much more memory a process could take before the kernel has to kill something.
class Headroom {
 public:
  struct Reading {
    uint64_t bytes;
    std::string where;  // "on this machine", "in its cgroup /app"
  };

  // `proc_folder` is where /proc is read.
  explicit Headroom(int pid, std::string proc_folder = "/proc");

  // The least of the machine's and of each cgroup's above the process. Page cache counts as free.
  Reading read() const;

 private:
  struct Cgroup {
    std::string name;
    std::string folder;
    bool is_version_2;
  };

  void add_cgroups(std::string name, bool is_version_2);

  std::string proc_folder_;
  std::vector<Cgroup> cgroups_;
};

}  // namespace biopsy
