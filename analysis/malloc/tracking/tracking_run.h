#pragma once

#include "malloc/tracking/sample_totals.h"
#include "target/target.h"

namespace biopsy::native {

// The hooks of one `heap track`, whatever they are on, and what they have reported.
class TrackingRun {
 public:
  // Puts the hooks in. All that is given by reference must outlive this.
  TrackingRun(Target& target, const Modules& modules, const AllocationHooks::Plan& plan,
              SampleTotals::Callers callers, Allocations& result, Monitor& monitor);

  // Lets the target run. An Error of `find_survivors` only leaves unknown what is alive.
  void record(std::optional<Duration> duration, const std::function<void()>& find_survivors);

  // Ends the sampling, follows frees for as long as `work` has this thread, and takes the hooks
  // out. Throws an Error if any free may have been missed.
  void unhook_after(const std::function<void()>& work);

  AllocationHooks& hooks() { return *hooks_; }
  SampleTotals& totals() { return totals_; }

 private:
  Sampler draining();
  void add_notes();

  Target& target_;
  Allocations& result_;
  Monitor& monitor_;
  SampleTotals totals_;
  std::unique_ptr<Unwinder> unwinder_;
  std::unique_ptr<AllocationHooks> hooks_;
};

}  // namespace biopsy::native
