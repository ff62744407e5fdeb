#pragma once

#include "attach/guardian/client.h"
#include "attach/targets/local_process.h"

namespace biopsy {

// A process that no debugger holds. It is traced only for the instant of each stop.
class PtraceTarget : public LocalProcess {
 public:
  using LocalProcess::LocalProcess;

  Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) override;
  void expect_stop() override;
  void check_stop(Duration estimate) const override {
    safeguards().check_pause(estimate, "reading " + name());
  }
  std::unique_ptr<Copy> make_copy(Monitor& monitor) override;
  Clearance check_intrusion(Intrusion intrusion) override;
  std::unique_ptr<Injector> open_injector(Monitor& monitor) override;
  std::shared_ptr<TraceRelay> open_trace_relay() override;
  std::unique_ptr<AllocationHooks> hook_allocations(const AllocationHooks::Plan& plan,
                                                    Unwinder& unwinder, Monitor& monitor) override;

 protected:
  SampledRun::End run_briefly(Duration at_most, const Ticker& ticker) override;
  std::string stopping_guardian() const override { return executable(); }

 private:
  void require_not_suspended() const;
  void check_stop_of_all_threads() const;

  std::unique_ptr<guardian::Client> next_guardian_;
};

}  // namespace biopsy
