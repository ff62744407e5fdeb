#include "attach/budgets/spare.h"

#include <unistd.h>

#include <algorithm>

#include "attach/procfs/proc.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

uint64_t less(uint64_t number, uint64_t part) {
  return number - std::min(number, part);
}

// A peak over the limit is from before the limit was set.
uint64_t spare_of(uint64_t limit, uint64_t now, uint64_t peak) {
  return less(limit, peak <= limit ? std::max(now, peak) : now);
}

// The fourth word of /proc/loadavg is "running/all".
uint64_t tasks_of_the_machine() {
  const std::string line = read_whole_file("/proc/loadavg").value_or("");
  const auto words = split(std::string_view(line).substr(line.find('/') + 1), ' ');
  return words.empty() ? UINT64_MAX : parse_unsigned(words.front()).value_or(UINT64_MAX);
}

uint64_t tasks_of_user(uint64_t user) {
  uint64_t tasks = 0;
  for (const int each : proc::numbered_entries("/proc")) {
    const proc::Fields status = proc::status(each);
    if (status.number("Uid") == user) tasks += status.number("Threads").value_or(1);
  }
  return tasks;
}

}  // namespace

// From the file, since prlimit() takes more rights than tracing does.
std::optional<uint64_t> soft_limit(int pid, std::string_view row) {
  const std::string table = read_whole_file(proc::path(pid, "limits")).value_or("");
  const size_t at = table.find(row);
  if (at == std::string::npos) return std::nullopt;
  const auto words = split(std::string_view(table).substr(at + row.size()), ' ');
  return words.empty() ? std::nullopt : parse_unsigned(words.front());
}

Spare spare_tasks_of_user(int pid) {
  constexpr uint64_t kPlenty = 1000;
  const uint64_t user = proc::status(pid).number("Uid").value_or(0);
  const auto limit = soft_limit(pid, "Max processes");
  // Root is exempt. Counting is slow, and seldom needed.
  if (!limit || user == 0 || less(*limit, tasks_of_the_machine()) > kPlenty) return {};
  return {less(*limit, tasks_of_user(user)), "RLIMIT_NPROC", user == getuid()};
}

std::vector<Spare> spare_tasks(int pid, const Cgroups& cgroups) {
  std::vector<Spare> spares{spare_tasks_of_user(pid)};
  std::optional<Cgroups> ours;
  for (const Cgroup& group : cgroups.visible) {
    const auto limit = group.number("pids.max");
    if (!limit) continue;
    if (!ours) ours.emplace(getpid(), "pids");
    spares.push_back({spare_of(*limit, group.number("pids.current").value_or(0),
                               group.number("pids.peak").value_or(0)),
                      "pids.max of its cgroup " + group.name(),
                      std::ranges::count(ours->visible, group) > 0 || ours->path == cgroups.path});
  }
  return spares;
}

uint64_t free_tasks(const Cgroups& cgroups) {
  uint64_t least = UINT64_MAX;
  for (const Cgroup& group : cgroups.visible) {
    if (const auto limit = group.number("pids.max")) {
      least = std::min(least, less(*limit, group.number("pids.current").value_or(0)));
    }
  }
  return least;
}

Spare spare_descriptors(int pid) {
  const auto limit = soft_limit(pid, "Max open files");
  if (!limit) return {};
  return {less(*limit, proc::numbered_entries(proc::path(pid, "fd")).size()), "RLIMIT_NOFILE"};
}

Spare spare_address_space(int pid) {
  const proc::Fields status = proc::status(pid);
  const auto bytes = [&](std::string_view key) { return status.number(key).value_or(0) * 1024; };
  Spare least;
  if (const auto limit = soft_limit(pid, "Max address space")) {
    least = {spare_of(*limit, bytes("VmSize"), bytes("VmPeak")), "RLIMIT_AS"};
  }
  if (const auto limit = soft_limit(pid, "Max data size")) {
    const uint64_t now = bytes("VmData");
    const uint64_t spare = spare_of(*limit, now, now + less(bytes("VmPeak"), bytes("VmSize")));
    if (spare < least.amount) least = {spare, "RLIMIT_DATA"};
  }
  return least;
}

}  // namespace biopsy
