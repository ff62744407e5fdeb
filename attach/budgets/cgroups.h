#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/descriptor.h"

namespace biopsy {

class Cgroup {
 public:
  Cgroup(std::string name, Descriptor folder, bool is_version_2)
      : name_(std::move(name)), folder_(std::move(folder)), is_version_2_(is_version_2) {}

  const std::string& name() const { return name_; }
  bool is_version_2() const { return is_version_2_; }

  // Empty if there is no such file.
  std::string text(const char* file) const;

  // Nothing for "max" too.
  std::optional<uint64_t> number(const char* file) const;

  // Through whichever mount.
  bool operator==(const Cgroup& other) const;

 private:
  std::string name_;
  Descriptor folder_;
  bool is_version_2_;
};

// Lines of "key number", as in memory.stat.
class Statistics {
 public:
  explicit Statistics(const std::string& lines) : lines_("\n" + lines) {}

  std::optional<uint64_t> find(const std::string& key) const;
  uint64_t sum(std::initializer_list<const char*> keys) const;

 private:
  std::string lines_;
};

// The cgroups that limit one resource of a process.
struct Cgroups {
  // `controller` is "memory", "pids" or "cpu". `proc_folder` is where /proc is read.
  Cgroups(int pid, std::string_view controller, const std::string& proc_folder = "/proc");

  std::string path;             // as we see it; it starts with "/.." outside our own namespace
  std::vector<Cgroup> visible;  // its own first, then those above it as far as some mount shows
  bool is_hidden = false;       // it is in a cgroup that no mount shows
};

}  // namespace biopsy
