#pragma once

#include <functional>
#include <unordered_map>

#include "crystal/symbols/symbolizer.h"
#include "profile/allocations.h"
#include "target/allocation_hooks.h"
#include "target/unwind/unwinder.h"

namespace biopsy::crystal {

// Sums the hooks' samples by stack, and remembers those that may still be alive.
class SampleTotals : public AllocationHooks::Listener {
 public:
  void allocated(const AllocationHooks::Sample& sample) override;
  void reused(Address object) override { survivors_.erase(object); }

  uint64_t samples() const { return samples_; }

  void count_live(const std::function<bool(Address object)>& is_alive);

  // Adds the sums, under their stacks' frames, to a profile with the measures of Allocations.
  void add_to(Profile& profile, Symbolizer& symbolizer) const;

 private:
  using Amounts = std::array<double, 4>;  // by Allocations::Amount

  struct Survivor {
    Amounts* site = nullptr;
    double count = 0;
    double bytes = 0;
  };

  struct HashOfStack {
    size_t operator()(const Backtrace& stack) const;
  };

  std::unordered_map<Backtrace, Amounts, HashOfStack> sites_;
  std::unordered_map<Address, Survivor> survivors_;
  uint64_t samples_ = 0;
};

}  // namespace biopsy::crystal
