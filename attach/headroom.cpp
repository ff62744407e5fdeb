#include "attach/headroom.h"

#include <fmt/core.h>

#include <algorithm>

#include "attach/proc.h"
#include "base/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

bool lists_memory(std::string_view controllers) {
  const auto names = split(controllers, ',');
  return std::find(names.begin(), names.end(), "memory") != names.end();
}

// Nothing for "max" too.
std::optional<uint64_t> number_in(const std::string& file) {
  return parse_unsigned(trim(read_whole_file(file).value_or("")));
}

uint64_t page_cache_in(const std::string& statistics_file, std::string_view prefix) {
  const std::string statistics = read_whole_file(statistics_file).value_or("");
  uint64_t bytes = 0;
  for (const std::string_view line : split(statistics, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() != 2 || !words[0].starts_with(prefix)) continue;
    const std::string_view key = words[0].substr(prefix.size());
    if (key == "active_file" || key == "inactive_file")
      bytes += parse_unsigned(words[1]).value_or(0);
  }
  return bytes;
}

}  // namespace

Headroom::Headroom(int pid, std::string proc_folder) : proc_folder_(std::move(proc_folder)) {
  const std::string lines =
      read_whole_file(fmt::format("{}/{}/cgroup", proc_folder_, pid)).value_or("");
  for (const std::string_view line : split(lines, '\n')) {  // id:controllers:path
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() || lists_memory(controllers)) {
      add_cgroups(std::string(line.substr(second + 1)), controllers.empty());
    }
  }
}

void Headroom::add_cgroups(std::string name, bool is_version_2) {
  const std::string mounts = read_whole_file(proc_folder_ + "/self/mountinfo").value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (is_version_2 ? type != "cgroup2" : type != "cgroup" || !lists_memory(fields.back()))
      continue;
    // In a container, only a part of the hierarchy is mounted.
    const std::string_view root = fields[3] == "/" ? "" : fields[3];
    if (!name.starts_with(root) || name.starts_with("/..")) continue;
    for (;; name.erase(name.rfind('/'))) {
      cgroups_.push_back({name.empty() ? "/" : name,
                          std::string(fields[4]) + name.substr(root.size()), is_version_2});
      if (name.rfind('/') == std::string::npos || name.rfind('/') < root.size()) return;
    }
  }
}

Headroom::Reading Headroom::read() const {
  const auto available = proc::Fields(proc_folder_ + "/meminfo").number("MemAvailable");
  Reading least{available ? *available * 1024 : UINT64_MAX, "on this machine"};
  for (const Cgroup& group : cgroups_) {
    const std::string files = group.folder + "/memory.";
    const auto limit = number_in(files + (group.is_version_2 ? "max" : "limit_in_bytes"));
    if (!limit || *limit >= uint64_t{1} << 62) continue;  // version 1's way to say "none"
    uint64_t used =
        number_in(files + (group.is_version_2 ? "current" : "usage_in_bytes")).value_or(0);
    used -= std::min(used, page_cache_in(files + "stat", group.is_version_2 ? "" : "total_"));
    const uint64_t free = *limit - std::min(*limit, used);
    if (free < least.bytes) least = {free, "in its cgroup " + group.name};
  }
  return least;
}

}  // namespace biopsy
