#include "attach/guardian/stub_call.h"

#include "attach/guardian/tracee.h"
#include "attach/machine.h"
#include "attach/proc.h"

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
// process if we died first.
int64_t run_stub(const Tracee& tracee, Address address) {
  for (int signal = 0;;) {
    tracee.resume(Tracee::Until::kSystemCall, signal);
    const Event event = next_event(tracee);
    signal = event.signal;  // SIGSTOP, which cannot be blocked
    if (event.kind != Event::Kind::kSystemCall) continue;
    if (const auto result = machine::result_of_stub_call(tracee.registers(), address)) {
      return *result;
    }
  }
}

}  // namespace

int64_t call_stub(const Thread& thread, Address address, Address function,
                  const std::vector<uint64_t>& arguments) {
  const Tracee tracee(thread.id);
  const std::string_view code = machine::stub();
  if (tracee.read_bytes(address, code.size()) != code) tracee.write(address, code);

  // In this order, the thread is sound after every step, should we be killed there.
  const auto call = machine::prepare_stub_call(thread.registers, tracee.signal_mask(), address,
                                               function, arguments);
  tracee.write(call.registers.stack_pointer(), call.stack);
  tracee.set_registers(call.registers);
  tracee.set_signal_mask(~uint64_t{0});
  const int64_t result = run_stub(tracee, address);

  // Back to the kind of stop that it was in, where the kernel decides whether to restart its
  // system call.
  tracee.interrupt();
  tracee.resume(Tracee::Until::kSignal);
  next_event(tracee);
  tracee.set_registers(thread.registers);
  return result;
}

}  // namespace biopsy::guardian
