#include "free_memory.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace biopsy::launcher {
namespace {

struct Hierarchy {
  std::string mark;  // in /proc/self/cgroup
  std::string mount;
  std::string limit;
  std::string usage;
  std::string prefix;  // of the keys of memory.stat
};

uint64_t free_in(const std::string& folder, const Hierarchy& names) {
  uint64_t limit = 0;
  uint64_t used = 0;
  if (!(std::ifstream(folder + names.limit) >> limit) ||
      !(std::ifstream(folder + names.usage) >> used)) {
    return UINT64_MAX;
  }
  std::ifstream counts(folder + "/memory.stat");
  std::string key;
  for (uint64_t bytes = 0; counts >> key >> bytes;) {
    if (key == names.prefix + "inactive_file" || key == names.prefix + "active_file") {
      used -= std::min(used, bytes);
    }
  }
  return limit - std::min(limit, used);
}

}  // namespace

uint64_t free_memory() {
  const Hierarchy hierarchies[] = {{"0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", ""},
                                   {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes",
                                    "/memory.usage_in_bytes", "total_"}};
  uint64_t least = UINT64_MAX;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    for (const Hierarchy& names : hierarchies) {
      const size_t mark = line.find(names.mark);
      if (mark == std::string::npos) continue;
      // In a container only the top may exist, and that is then the container's own.
      std::string path = line.substr(mark + names.mark.size()) + "/";
      for (size_t slash = 0; (slash = path.rfind('/')) != std::string::npos;) {
        path.resize(slash);
        least = std::min(least, free_in(names.mount + path, names));
      }
    }
  }
  return least;
}

}  // namespace biopsy::launcher
