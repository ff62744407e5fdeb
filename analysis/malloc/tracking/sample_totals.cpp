#include "crystal/allocations/sample_totals.h"

#include <algorithm>

#include "crystal/allocations/allocators.h"
#include "crystal/symbols/profile_frames.h"
#include "heap/graph/hash.h"

namespace biopsy::crystal {
namespace {

using enum Allocations::Amount;

// Once inlined, "GC.malloc" is only "malloc", so its place tells.
bool only_passes_on(const Frame& frame) {
  return is_allocator_wrapper(frame.function) ||
         (frame.origin == Frame::Origin::kStandardLibrary &&
          (frame.file.ends_with("/gc/boehm.cr") || frame.file.ends_with("/gc.cr")));
}

}  // namespace

size_t SampleTotals::HashOfStack::operator()(const Backtrace& stack) const {
  const auto bytes = std::as_bytes(std::span(stack.instructions));
  return hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void SampleTotals::allocated(const AllocationHooks::Sample& sample) {
  ++samples_;
  Amounts& site = sites_[*sample.stack];
  const Survivor survivor{&site, sample.weight, sample.weight * static_cast<double>(sample.bytes)};
  site[kCount] += survivor.count;
  site[kBytes] += survivor.bytes;
  survivors_[sample.object] = survivor;
}

void SampleTotals::count_live(const std::function<bool(Address object)>& is_alive) {
  for (const auto& [object, survivor] : survivors_) {
    if (!is_alive(object)) continue;
    (*survivor.site)[kLiveCount] += survivor.count;
    (*survivor.site)[kLiveBytes] += survivor.bytes;
  }
}

void SampleTotals::add_to(Profile& profile, Symbolizer& symbolizer) const {
  ProfileFrames profile_frames(profile, symbolizer);
  for (const auto& [stack, amounts] : sites_) {
    std::vector<FrameId> frames = profile_frames.of(stack.instructions, stack.error.empty());
    frames.erase(frames.begin(), std::find_if_not(frames.begin(), frames.end(), [&](FrameId id) {
                   return only_passes_on(profile.frame(id));
                 }));
    profile.add(profile.stack_of(frames), amounts);
  }
}

}  // namespace biopsy::crystal
