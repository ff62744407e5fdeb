#include "attach/guardian/ptrace/quiet_reaping.h"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "attach/arch/bytes.h"
#include "attach/procfs/proc.h"
#include "attach/procfs/process_table.h"
#include "attach/targets/held_process.h"
#include "attach/targets/ptrace_target.h"
#include "attach/targets/stub.h"

namespace biopsy::guardian {
namespace {

constexpr uint64_t kChildSignal = uint64_t{1} << (SIGCHLD - 1);

// Signals of one number merge, so ours may also stand for a child of its own.
bool may_await_child_signal(int pid) {
  return std::ranges::any_of(local_processes().children(pid), [](int child) {
    const proc::Fields status = proc::status(child);
    return status.text("State").starts_with('Z') || status.text("State").starts_with('T');
  });
}

}  // namespace

void reap_quietly(int pid, int child, const Safeguards& safeguards,
                  const std::function<void()>& hand_over) {
  Subject subject{pid, safeguards};
  const StoppedProcess stopped(pid, subject.longest_stop());
  subject.stub = find_room_for_stub(PtraceTarget(pid, {}));
  const HeldProcess process = held_by_us(stopped, subject, Intrusion::kReaping);
  const bool was_pending = (proc::status(pid).bits("ShdPnd") & kChildSignal) != 0;
  hand_over();
  process.system_call({SYS_wait4, static_cast<uint64_t>(child), 0, WNOHANG | __WALL, 0});
  if (was_pending || may_await_child_signal(pid)) return;

  struct {
    uint64_t set = kChildSignal;
    timespec no_wait{};
  } arguments;
  // Past what a restarted call of that thread may keep there.
  const Address at = machine::place_for_note(stopped.threads().front().registers) +
                     (machine::kNoteBytes - sizeof arguments);
  process.write(at, bytes_of(arguments));
  process.system_call({SYS_rt_sigtimedwait, at.value(), 0, at.value() + sizeof arguments.set,
                       sizeof arguments.set});
}

}  // namespace biopsy::guardian
