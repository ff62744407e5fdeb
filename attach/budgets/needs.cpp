#include "attach/budgets/needs.h"

#include <fmt/core.h>

#include <algorithm>

#include "attach/budgets/headroom.h"
#include "attach/budgets/spare.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

constexpr uint64_t kShare = 4;
constexpr uint64_t kFewest = 16;  // one burst of threads or files may take so many

void check_memory(int pid, uint64_t bytes, const std::string& job) {
  const Headroom headroom(pid);
  require_visible(pid, headroom.cgroups(), "memory");
  const Headroom::Reading free = headroom.read();
  bytes += memory_to_leave(bytes);
  if (free.bytes >= bytes) return;
  throw Unsafe(fmt::format("{} may need {}, and only {} is free {}.", job, format_bytes(bytes),
                           format_bytes(free.bytes), free.where),
               "Free some memory or raise the limit, or take the risk with --skip-check memory.");
}

template <typename Format>
void check_share(uint64_t needed, const Spare& spare, const std::string& job, Format format) {
  if (needed == 0 || (needed <= spare.amount / kShare && spare.amount >= kFewest)) return;
  throw Unsafe(fmt::format("{} needs {}, and {} leaves the process only {} to spare, of which "
                           "biopsy takes {}.",
                           job, format(needed), spare.limit, format(spare.amount),
                           spare.amount < kFewest ? "none" : "at most a quarter"),
               fmt::format("Raise that limit by {}{}, or take the risk with --skip-check limits.",
                           format(std::max(needed * kShare, kFewest) - spare.amount),
                           spare.binds_us ? ", run biopsy outside it" : ""));
}

void check_tasks(int pid, uint64_t tasks, const std::string& job) {
  const Cgroups cgroups(pid, "pids");
  if (tasks > 0) require_visible(pid, cgroups, "limits");
  for (const Spare& spare : spare_tasks(pid, cgroups)) {
    check_share(tasks + (spare.binds_us ? kOwnTasks : 0), spare, job,
                [](uint64_t count) { return format_count(count, "task"); });
  }
}

}  // namespace

uint64_t memory_to_leave(uint64_t taken) {
  return (8 << 20) + std::min<uint64_t>(taken / 4, 256 << 20);
}

void check_needs(int pid, const Needs& needs, const std::string& job,
                 const Safeguards& safeguards) {
  if (safeguards.check_memory && needs.memory > 0) check_memory(pid, needs.memory, job);
  if (!safeguards.check_limits) return;
  check_tasks(pid, needs.tasks, job);
  if (needs.descriptors > 0) {
    check_share(needs.descriptors, spare_descriptors(pid), job,
                [](uint64_t count) { return format_count(count, "descriptor"); });
  }
  if (needs.address_space > 0) {
    check_share(needs.address_space, spare_address_space(pid), job,
                [](uint64_t bytes) { return format_bytes(bytes) + " of address space"; });
  }
}

void require_visible(int pid, const Cgroups& cgroups, std::string_view check) {
  if (!cgroups.is_hidden) return;
  throw Unsafe(fmt::format("the limits of process {} cannot be seen: neither it nor biopsy has its "
                           "cgroup {} mounted.",
                           pid, cgroups.path),
               fmt::format("Mount /sys/fs/cgroup, run biopsy on the host, or take the risk with "
                           "--skip-check {}.",
                           check));
}

}  // namespace biopsy
