#pragma once

#include <thread>

#include "attach/arch/machine.h"
#include "attach/debugger/debugger.h"
#include "attach/debugger/guarded_debugging.h"
#include "attach/guardian/ptrace/interrupted_calls.h"
#include "attach/targets/local_process.h"

namespace biopsy {

// The process that a debugger holds stopped.
class DebuggerTarget : public LocalProcess {
 public:
  // `executable` is the biopsy program, which drives the copy.
  DebuggerTarget(Debugger& debugger, std::string executable);

  bool stands_still() const override { return true; }
  size_t read_some(Address address, std::span<std::byte> into) const override;
  Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) override;
  std::unique_ptr<Copy> make_copy(Monitor& monitor) override;
  Clearance check_intrusion(Intrusion intrusion) override;
  std::unique_ptr<Injector> open_injector(Monitor& monitor) override;
  std::shared_ptr<TraceRelay> open_trace_relay() override;
  std::unique_ptr<AllocationHooks> hook_allocations(const AllocationHooks::Plan& plan,
                                                    Unwinder& unwinder, Monitor& monitor) override;

  // As guardian::call_stub(), with no breakpoint in the way.
  int64_t call(int thread, Address stub, Address function, const std::vector<uint64_t>& arguments);

  // Gives the thread that is to run the stub. Throws Unsafe if the kernel would punish it for that.
  int checked_caller(const std::vector<Thread>& stopped, const guardian::Subject& subject,
                     Intrusion intrusion) const;

  Debugger& debugger() const { return debugger_; }
  std::vector<Thread> threads() const;
  Thread thread(int id) const;

 private:
  SampledRun::End run_briefly(Duration at_most, const Ticker& ticker) override;

  // Gives the thread that is to make the call.
  int check(Intrusion intrusion, const std::vector<Thread>& stopped,
            const guardian::Subject& subject) const;

  void guard_debugging();
  void mend_calls(InterruptedCalls& calls);
  machine::RegisterReader register_reader(int thread) const;

  Debugger& debugger_;
  std::optional<GuardedDebugging> guarded_;
  std::thread::id debugger_thread_ = std::this_thread::get_id();
};

}  // namespace biopsy
