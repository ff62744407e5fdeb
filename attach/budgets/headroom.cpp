#include "attach/budgets/headroom.h"

#include <algorithm>

#include "attach/procfs/proc.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr uint64_t kNoLimit = uint64_t{1} << 62;  // version 1 gives a larger number for "none"

uint64_t less(uint64_t number, uint64_t part) {
  return number - std::min(number, part);
}

// memory.stat
class Statistics {
 public:
  explicit Statistics(const Cgroup& group) : lines_("\n" + group.text("memory.stat")) {}

  std::optional<uint64_t> find(const std::string& key) const {
    const size_t at = lines_.find("\n" + key + " ");
    if (at == std::string::npos) return std::nullopt;
    const std::string_view rest = std::string_view(lines_).substr(at + key.size() + 2);
    return parse_unsigned(rest.substr(0, rest.find('\n')));
  }

  uint64_t sum(std::initializer_list<const char*> keys) const {
    uint64_t total = 0;
    for (const char* key : keys) total += find(key).value_or(0);
    return total;
  }

 private:
  std::string lines_;
};

// Past memory.high the process is throttled, which harms it as much as a kill.
uint64_t free_in_version_2(const Cgroup& group) {
  const uint64_t limit = std::min(group.number("memory.max").value_or(kNoLimit),
                                  group.number("memory.high").value_or(kNoLimit));
  if (limit >= kNoLimit) return UINT64_MAX;
  const Statistics counts(group);
  const uint64_t cache = less(counts.sum({"active_file", "inactive_file"}),
                              counts.sum({"file_mapped", "file_dirty", "file_writeback"}));
  return less(limit, less(group.number("memory.current").value_or(0), cache));
}

// The outermost cgroup that can be seen also knows the least limit of those above it.
uint64_t free_in_version_1(const Cgroup& group, bool is_outermost) {
  uint64_t limit = group.number("memory.limit_in_bytes").value_or(kNoLimit);
  const bool may_inherit = is_outermost && group.text("cgroup.sane_behavior").empty();  // no root
  if (limit >= kNoLimit && !may_inherit) return UINT64_MAX;
  const Statistics counts(group);
  limit = std::min(limit, counts.find("hierarchical_memory_limit").value_or(kNoLimit));
  if (limit >= kNoLimit) return UINT64_MAX;
  const uint64_t cache = less(counts.sum({"total_active_file", "total_inactive_file"}),
                              counts.sum({"total_mapped_file", "total_dirty", "total_writeback"}));
  return less(limit, less(group.number("memory.usage_in_bytes").value_or(0), cache));
}

}  // namespace

Headroom::Reading Headroom::read_cgroups() const {
  Reading least;
  for (const Cgroup& group : cgroups_.visible) {
    const uint64_t free = group.is_version_2()
                              ? free_in_version_2(group)
                              : free_in_version_1(group, &group == &cgroups_.visible.back());
    if (free < least.bytes) least = {free, "in its cgroup " + group.name()};
  }
  return least;
}

Headroom::Reading Headroom::read() const {
  const Reading least = read_cgroups();
  const auto kibibytes = proc::Fields(proc_folder_ + "/meminfo").number("MemAvailable");
  return kibibytes && *kibibytes * 1024 < least.bytes
             ? Reading{*kibibytes * 1024, "on this machine"}
             : least;
}

}  // namespace biopsy
