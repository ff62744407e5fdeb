#include "attach/guardian/ptrace/stub_call.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "attach/arch/machine.h"
#include "attach/guardian/ptrace/tracee.h"
#include "attach/procfs/proc.h"
#include "attach/targets/stub.h"

namespace biopsy::guardian {
namespace {

using Event = Tracee::Event;

// Copying the page tables of a huge process is slow, and cannot be cut short.
constexpr auto kLongestSystemCall = std::chrono::seconds(30);

Event next_event(const Tracee& tracee) {
  for (const auto deadline = Clock::now() + kLongestSystemCall; Clock::now() < deadline;) {
    const auto event = tracee.wait_event(Clock::now() + std::chrono::milliseconds(50));
    if (event && event->kind != Event::Kind::kExited) return *event;
    // A main thread's exit is not reported while we trace the others.
    if (event || !proc::is_alive(tracee.id())) throw TraceeGone();
  }
  throw Error("the process did not return from our call.");
}

// System call stops tell us when the stub is done. A breakpoint would too, but would kill the
// process if we died first. `on_signal` gets SIGSTOP, which cannot be blocked, and gives the signal
// to deliver.
int64_t run_stub(const Thread& thread, Address address, Address function,
                 const std::vector<uint64_t>& arguments, const std::function<int(int)>& on_signal) {
  const Tracee tracee(thread.id);
  const std::string_view code = machine::stub();
  if (tracee.read_bytes(address, code.size()) != code) tracee.write(address, code);

  const std::string vectors = machine::stub_call_loses_vectors() ? tracee.vector_registers() : "";

  // In this order, the thread is sound after every step, should we be killed there.
  const auto call = machine::prepare_stub_call(thread.registers, tracee.signal_mask(), address,
                                               function, arguments);
  tracee.write(call.registers.stack_pointer(), call.stack);
  tracee.set_registers(call.registers);
  tracee.set_signal_mask(~uint64_t{0});
  for (int signal = 0;;) {
    tracee.resume(Tracee::Until::kSystemCall, signal);
    const Event event = next_event(tracee);
    signal = event.kind == Event::Kind::kSignal ? on_signal(event.signal) : 0;
    if (event.kind != Event::Kind::kSystemCall) continue;
    if (const auto result = machine::result_of_stub_call(tracee.registers(), address)) {
      if (!vectors.empty())
        tracee.set_vector_registers(machine::fit_vector_registers(vectors, vectors));
      return *result;
    }
  }
}

// Has it enter its call again, and stops it there. Its registers then say how that goes on.
Thread with_restart_shown(const Thread& thread) {
  const Tracee tracee(thread.id);
  if (!machine::hides_restart(thread.registers)) return thread;
  Event event{Event::Kind::kInterrupted};
  if (machine::hides_restart(tracee.registers())) {
    tracee.resume(Tracee::Until::kSystemCall);
    event = next_event(tracee);
  }
  while (event.kind != Event::Kind::kInterrupted) {
    tracee.interrupt();
    tracee.resume(Tracee::Until::kSignal, event.signal);
    event = next_event(tracee);
  }
  return {thread.id, tracee.registers()};
}

// For as long as we wait for a tracee. The debugger then gets one in place of those that we took.
class ChildSignalBlocked {
 public:
  ChildSignalBlocked() {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &earlier_);
  }
  ChildSignalBlocked(const ChildSignalBlocked&) = delete;
  ~ChildSignalBlocked() {
    raise(SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
  }

 private:
  sigset_t earlier_{};
};

// In the middle of a system call the kernel would still overwrite its registers.
void leave_system_call(const Tracee& tracee, const std::optional<siginfo_t>& stop) {
  if (!stop || stop->si_signo != SIGTRAP || stop->si_code == SI_KERNEL || stop->si_code < 0x80) {
    return;
  }
  if (stop->si_code >> 8 != PTRACE_EVENT_CLONE) {
    throw Error(fmt::format("thread {} is stopped at a catchpoint, in a system call.", tracee.id()),
                "Step out of it with `stepi`, and try again.");
  }
  tracee.resume(Tracee::Until::kSystemCall);
  next_event(tracee);
}

}  // namespace

int64_t call_stub(const Thread& caller, Address address, Address function,
                  const std::vector<uint64_t>& arguments) {
  const Thread thread = with_restart_shown(caller);
  const int64_t result = run_stub(thread, address, function, arguments, std::identity());

  // Back to the kind of stop that it was in, where the kernel decides whether to restart its
  // system call.
  const Tracee tracee(thread.id);
  tracee.interrupt();
  tracee.resume(Tracee::Until::kSignal);
  next_event(tracee);
  tracee.set_registers(thread.registers);
  return result;
}

int64_t call_stub_behind_debugger(int pid, int thread, Address address, Address function,
                                  const std::vector<uint64_t>& arguments) {
  const ChildSignalBlocked blocked;
  const Tracee tracee(thread);
  const std::optional<siginfo_t> stop = tracee.signal_info();
  leave_system_call(tracee, stop);
  const Registers original = tracee.registers();
  const uint64_t mask = tracee.signal_mask();
  bool owes_stop = false;  // the debugger may be expecting one
  const auto keep_back = [&](int signal) {
    owes_stop = owes_stop || signal == SIGSTOP;
    return signal == SIGSTOP ? 0 : signal;
  };
  const int64_t result = run_stub({thread, original}, address, function, arguments, keep_back);

  // Only a signal brings it back to that kind of stop. The others have to stay pending, so the
  // thread is first made ready to unblock them once more, should we be killed.
  Registers unblocking = tracee.registers();
  machine::repeat_end_of_stub_call(unblocking, address);
  tracee.set_registers(unblocking);
  const int signal = find_idle_signal(pid, 0);
  tracee.set_signal_mask(~(uint64_t{1} << (signal - 1)));
  tgkill(pid, thread, signal);
  for (int seen = 0; seen != signal;) {
    tracee.resume(Tracee::Until::kSignal);
    seen = next_event(tracee).signal;
    if (seen != signal) keep_back(seen);
  }
  waitpid(thread, nullptr, WNOHANG | __WALL);  // or else the debugger would hear of it
  tracee.set_signal_mask(mask);
  tracee.set_registers(original);
  if (stop) tracee.set_signal_info(*stop);
  if (owes_stop) tgkill(pid, thread, SIGSTOP);
  return result;
}

}  // namespace biopsy::guardian
