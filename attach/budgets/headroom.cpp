#include "attach/budgets/headroom.h"

#include <algorithm>

#include "attach/procfs/proc.h"

namespace biopsy {
namespace {

constexpr uint64_t kNoLimit = uint64_t{1} << 62;  // version 1 gives a larger number for "none"

uint64_t less(uint64_t number, uint64_t part) {
  return number - std::min(number, part);
}

// Past memory.high the process is throttled, which harms it as much as a kill.
Headroom::Reading free_in_version_2(const Cgroup& group) {
  const uint64_t limit = std::min(group.number("memory.max").value_or(kNoLimit),
                                  group.number("memory.high").value_or(kNoLimit));
  if (limit >= kNoLimit) return {};
  const Statistics counts(group.text("memory.stat"));
  const uint64_t cache = less(counts.sum({"active_file", "inactive_file"}),
                              counts.sum({"file_mapped", "file_dirty", "file_writeback"}));
  return {.bytes = less(limit, less(group.number("memory.current").value_or(0), cache)),
          .limit = limit};
}

// The outermost cgroup that can be seen also knows the least limit of those above it.
Headroom::Reading free_in_version_1(const Cgroup& group, bool is_outermost) {
  uint64_t limit = group.number("memory.limit_in_bytes").value_or(kNoLimit);
  const bool may_inherit = is_outermost && group.text("cgroup.sane_behavior").empty();  // no root
  if (limit >= kNoLimit && !may_inherit) return {};
  const Statistics counts(group.text("memory.stat"));
  limit = std::min(limit, counts.find("hierarchical_memory_limit").value_or(kNoLimit));
  if (limit >= kNoLimit) return {};
  const uint64_t cache = less(counts.sum({"total_active_file", "total_inactive_file"}),
                              counts.sum({"total_mapped_file", "total_dirty", "total_writeback"}));
  return {.bytes = less(limit, less(group.number("memory.usage_in_bytes").value_or(0), cache)),
          .limit = limit};
}

}  // namespace

Headroom::Reading Headroom::read_cgroups() const {
  Reading least;
  for (const Cgroup& group : cgroups_.visible) {
    const Reading free = group.is_version_2()
                             ? free_in_version_2(group)
                             : free_in_version_1(group, &group == &cgroups_.visible.back());
    if (free.bytes < least.bytes)
      least = {free.bytes, "in its cgroup " + group.name(), free.limit, &group};
  }
  return least;
}

Headroom::Reading Headroom::read() const {
  const Reading least = read_cgroups();
  const proc::Fields machine(proc_folder_ + "/meminfo");
  const auto kibibytes = machine.number("MemAvailable");
  return kibibytes && *kibibytes * 1024 < least.bytes
             ? Reading{*kibibytes * 1024, "on this machine",
                       machine.number("MemTotal").value_or(0) * 1024}
             : least;
}

}  // namespace biopsy
