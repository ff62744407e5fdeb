#include "attach/budgets/copy_cost.h"

#include <fmt/core.h>

#include <algorithm>

#include "attach/budgets/copy_pause.h"
#include "attach/budgets/needs.h"
#include "attach/budgets/spare.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kTasksOfACopy = 2;  // itself, and the thread that reaps it

// The two share their pages until either writes to one, and a quarter is allowed for that.
uint64_t expected_bytes(const proc::Fields& status) {
  constexpr uint64_t kBuffers = 8 << 20;
  return (status.number("VmPTE").value_or(0) + status.number("RssAnon").value_or(0) / 4) * 1024 +
         kBuffers;
}

// A kernel that never overcommits counts all of the copy's writable memory as taken.
void check_commitment(const proc::Fields& status, const std::string& job) {
  if (trim(read_whole_file("/proc/sys/vm/overcommit_memory").value_or("")) != "2") return;
  const proc::Fields machine("/proc/meminfo");
  const uint64_t needed = status.number("VmData").value_or(0);
  if (machine.number("Committed_AS").value_or(0) + 2 * needed <= machine.number("CommitLimit")) {
    return;
  }
  throw Unsafe(fmt::format("{} commits {}, which is over half of what this machine has left with "
                           "vm.overcommit_memory at 2.",
                           job, format_bytes(needed * 1024)),
               "Raise vm.overcommit_ratio, or take the risk with --skip-check memory.");
}

}  // namespace

Duration check_copy_cost(int pid, const std::vector<Mapping>& mappings,
                         const Safeguards& safeguards) {
  const proc::Fields status = proc::status(pid);
  const Duration pause = estimate_copy_pause(pid, mappings, safeguards.max_pause);
  safeguards.check_pause(pause, fmt::format("copying process {}", pid));
  const std::string job = fmt::format("a copy of process {}", pid);
  check_needs(pid, {.memory = expected_bytes(status), .tasks = kTasksOfACopy}, job, safeguards);
  if (safeguards.check_memory) check_commitment(status, job);
  return pause;
}

uint64_t memory_for_copy(int pid) {
  const uint64_t bytes = expected_bytes(proc::status(pid));
  return bytes + memory_to_leave(bytes);
}

CopyWatch::CopyWatch(int pid, const Safeguards& safeguards)
    : pid_(pid),
      safeguards_(safeguards),
      headroom_(pid),
      task_groups_(pid, "pids"),
      least_free_(memory_to_leave(expected_bytes(proc::status(pid)))) {}

void CopyWatch::look() {
  // Faster than two threads can write to pages that they share with the copy.
  constexpr uint64_t kBytesInAMillisecond = 4 << 20;
  if (Clock::now() < next_look_) return;
  if (!proc::is_alive(pid_)) throw process_exited(pid_);
  const auto free = safeguards_.check_memory ? headroom_.read() : Headroom::Reading();
  if (free.bytes < least_free_) {
    throw Unsafe("the copy was given up, since memory was running out " + free.where + ".",
                 "Free some memory or raise the limit.");
  }
  if (safeguards_.check_limits && free_tasks(task_groups_) < 2 * kTasksOfACopy) {
    throw Unsafe("the copy was given up, since the process was running out of tasks.",
                 "Raise pids.max of its cgroup.");
  }
  next_look_ = Clock::now() +
               1ms * std::clamp<int64_t>((free.bytes - least_free_) / kBytesInAMillisecond, 1, 10);
}

}  // namespace biopsy
