#pragma once

#include <cstdint>
#include <string>

#include "support/process.h"

namespace biopsy::test {

// A new cgroup, of whichever version the machine has. In version 2 an OOM kill takes all that is in
// it, as under Kubernetes. Destroy its processes first.
class Cgroup {
 public:
  // `controller` is "memory", "pids" or "cpu".
  explicit Cgroup(const std::string& controller);
  Cgroup(const Cgroup&) = delete;
  ~Cgroup();

  // False, after a skip(), where none can be made.
  explicit operator bool() const { return !folder_.empty(); }

  bool is_version_2() const { return is_version_2_; }

  // Words that start a program in it.
  Words enter() const;

  // The same as in a container, where it is all of the cgroups that can be seen.
  Words enter_container() const;

  // False if the kernel refuses.
  bool set(const std::string& file, const std::string& value) const;
  bool limit_memory(uint64_t bytes) const;

  uint64_t oom_kills() const;

 private:
  std::string folder_;
  bool is_version_2_ = true;
};

}  // namespace biopsy::test
