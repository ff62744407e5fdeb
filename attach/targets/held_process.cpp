#include "attach/targets/held_process.h"

#include "attach/arch/machine.h"
#include "attach/confinement/confinement.h"
#include "attach/debugger/debugger_target.h"
#include "attach/guardian/ptrace/stub_call.h"
#include "attach/targets/stub.h"

namespace biopsy {

Thread checked_caller(const std::vector<Thread>& threads, const guardian::Subject& subject,
                      Intrusion intrusion) {
  const Thread& thread = choose_stub_caller(threads, subject.stub, intrusion);
  check_confinement(subject.pid, thread, subject.stub, intrusion, subject.safeguards);
  return thread;
}

HeldProcess held_by_us(const guardian::StoppedProcess& stopped, const guardian::Subject& subject,
                       Intrusion intrusion) {
  const Thread caller = checked_caller(stopped.threads(), subject, intrusion);
  const guardian::Tracee& tracee = stopped.tracees().front();
  return {subject.pid, tracee, std::bind_front(&guardian::Tracee::write, tracee),
          std::bind_front(guardian::call_stub, caller, subject.stub,
                          machine::system_call_in_stub(subject.stub))};
}

HeldProcess held_by_debugger(const Access& access, const std::vector<Thread>& threads,
                             Intrusion intrusion) {
  const guardian::Subject& subject = access.subject;
  const int caller = access.debugged->checked_caller(threads, subject, intrusion);
  return {subject.pid, access.target, std::bind_front(&Debugger::write_memory, access.debugger()),
          std::bind_front(&DebuggerTarget::call, access.debugged, caller, subject.stub,
                          machine::system_call_in_stub(subject.stub))};
}

Debugger* Access::debugger() const {
  return debugged != nullptr ? &debugged->debugger() : nullptr;
}

}  // namespace biopsy
