#pragma once

#include <cstdint>
#include <string>

#include "attach/budgets/cgroups.h"

namespace biopsy {

// How much more memory a process could take before the kernel throttles or kills something.
class Headroom {
 public:
  struct Reading {
    uint64_t bytes = UINT64_MAX;
    std::string where;  // "on this machine", "in its cgroup /app"
    uint64_t limit = 0;
    const Cgroup* group = nullptr;  // null for the machine
  };

  // `proc_folder` is where /proc is read.
  explicit Headroom(int pid, std::string proc_folder = "/proc")
      : proc_folder_(std::move(proc_folder)), cgroups_(pid, "memory", proc_folder_) {}

  const Cgroups& cgroups() const { return cgroups_; }

  // The least of each cgroup's above the process; UINT64_MAX if none has a limit. Page cache counts
  // as free where it can be dropped at once, and nothing has it mapped.
  Reading read_cgroups() const;

  // The least of that and the machine's.
  Reading read() const;

 private:
  std::string proc_folder_;
  Cgroups cgroups_;
};

}  // namespace biopsy
