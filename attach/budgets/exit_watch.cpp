#include "attach/budgets/exit_watch.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/procfs/proc.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

// From Linux 6.15 on, a pidfd keeps the status of a process that its parent has waited for.
std::optional<int> status_in(const Descriptor& process) {
  constexpr uint64_t kExit = 8;
  struct {
    uint64_t mask = kExit;
    uint32_t others[13];
    int32_t status;
  } facts{};
  const bool knows = ioctl(process.number(), _IOWR(0xff, 11, facts), &facts) == 0;
  return knows && (facts.mask & kExit) != 0 ? std::optional(facts.status) : std::nullopt;
}

// Empty for the root, and for a cgroup that is gone.
std::string events_of(const Cgroups& groups) {
  if (groups.visible.empty()) return {};
  const Cgroup& own = groups.visible.front();
  return own.text(own.is_version_2() ? "memory.events" : "memory.oom_control");
}

}  // namespace

ExitWatch::ExitWatch(int pid, const Cgroups& groups)
    : pid_(pid),
      groups_(groups),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))),
      start_time_(proc::start_time(pid)) {
  count_kills();
  in_cgroup_.rose_at = on_machine_.rose_at = std::nullopt;
}

// A container's cgroup goes with it, and then only the machine's count is left.
void ExitWatch::count_kills() {
  const auto note = [](Counter& counter, const std::string& lines) {
    const uint64_t kills = Statistics(lines).sum({"oom_kill"});
    if (kills > counter.kills) counter = {kills, Clock::now()};
  };
  note(in_cgroup_, events_of(groups_));
  note(on_machine_, read_whole_file("/proc/vmstat").value_or(""));
}

void ExitWatch::look() {
  count_kills();
  if (proc::has_memory(pid_)) last_look_ = Clock::now();
}

std::optional<int> ExitWatch::wait_status() const {
  constexpr size_t kStatusField = 49;
  const auto of_zombie = parse_unsigned(proc::stat_field(proc::path(pid_, ""), kStatusField));
  if (of_zombie && proc::start_time(pid_) == start_time_) return static_cast<int>(*of_zombie);
  return status_in(process_);
}

Ending ExitWatch::ending() {
  using enum Ending::OutOfMemory;
  count_kills();
  Ending ending;
  const std::optional<int> status = wait_status();
  if (status && WIFSIGNALED(*status)) ending.signal = WTERMSIG(*status);
  if (status && WIFEXITED(*status)) ending.exit_code = WEXITSTATUS(*status);
  if (status && ending.signal != SIGKILL) return ending;

  // A kill is counted a moment before its victim's memory goes.
  const auto rose = [&](const Counter& counter) {
    return counter.rose_at && *counter.rose_at > last_look_ - std::chrono::milliseconds(100);
  };
  const bool was_alone =
      !groups_.visible.empty() && groups_.visible[0].text("cgroup.procs").empty();
  if (rose(in_cgroup_)) {
    ending.out_of_memory = status || was_alone ? kYes : kProbably;
  } else if (rose(on_machine_) && events_of(groups_).empty()) {
    ending.out_of_memory = kProbably;
  }
  return ending;
}

}  // namespace biopsy
