#include "attach/guardian/debugger_watch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "attach/guardian/ptrace/tracee.h"
#include "attach/procfs/proc.h"

namespace biopsy::guardian {
namespace {

using namespace std::chrono_literals;

bool is_being_suspended(int thread) {
  const proc::Fields status = proc::status(thread);
  return status.text("State").starts_with('T') ||
         ((status.bits("SigPnd") | status.bits("ShdPnd")) >> (SIGSTOP - 1) & 1) != 0;
}

}  // namespace

DebuggerWatch::DebuggerWatch(int pid, std::vector<Change> breakpoints)
    : pid_(pid),
      tracer_(proc::tracer_of(pid)),
      memory_(proc::open_memory(pid)),
      breakpoints_(std::move(breakpoints)) {}

void DebuggerWatch::clear_up() const {
  const auto lift = [&] {
    undo_changes(breakpoints_, Tracee(pid_), [&](Address address, std::string_view bytes) {
      std::ignore = proc::write_memory(memory_, address, bytes);
    });
  };
  lift();
  // A debugger's server lives a little longer.
  const auto patience = Clock::now() + 5s;
  while (proc::tracer_of(pid_) == tracer_ && Clock::now() < patience) usleep(200);
  lift();
  // A debugger stops threads with SIGSTOP, which without it suspends the whole process.
  for (const auto end = Clock::now() + 250ms; Clock::now() < end; usleep(2'000)) {
    if (std::ranges::any_of(proc::threads(pid_), is_being_suspended)) kill(pid_, SIGCONT);
  }
}

}  // namespace biopsy::guardian
