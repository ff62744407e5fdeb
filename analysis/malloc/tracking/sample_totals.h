#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "profile/allocations.h"
#include "target/allocation_hooks.h"
#include "target/unwind/unwinder.h"

namespace biopsy::native {

// Sums the hooks' samples by stack, and remembers those that may still be alive.
class SampleTotals : public AllocationHooks::Listener {
 public:
  // The interpreter's stack under a sample's machine frames; nothing leaves the sample out.
  using Callers = std::function<std::optional<StackId>(const AllocationHooks::Sample&)>;

  // Innermost first.
  using Frames = std::function<std::vector<FrameId>(const Backtrace&, bool has_callers)>;

  explicit SampleTotals(Callers callers) : callers_(std::move(callers)) {}

  void allocated(const AllocationHooks::Sample& sample) override;
  void reused(Address object) override { survivors_.erase(object); }
  void unmapped(Address start, uint64_t bytes) override;

  uint64_t samples() const { return samples_; }

  void count_live(const std::function<bool(Address object)>& is_alive);
  void count_mapped(const std::function<uint64_t(Address start, uint64_t bytes)>& bytes_that_count);

  // Adds the sums, under their stacks' frames, to a profile with the measures of Allocations.
  void add_to(Profile& profile, const Frames& frames_of) const;

 private:
  using Amounts = std::array<double, 4>;  // by Allocations::Amount
  using Site = std::pair<StackId, Backtrace>;

  struct Survivor {
    Amounts* site = nullptr;
    double weight = 0;
    uint64_t bytes = 0;
  };

  struct HashOfSite {
    size_t operator()(const Site& site) const;
  };

  Callers callers_;
  std::unordered_map<Site, Amounts, HashOfSite> sites_;
  std::unordered_map<Address, Survivor> survivors_;
  std::map<Address, Survivor> mappings_;  // of which a part may go
  uint64_t samples_ = 0;
};

}  // namespace biopsy::native
