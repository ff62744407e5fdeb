#include "malloc/tracking/sample_totals.h"

#include <algorithm>

#include "heap/graph/hash.h"

namespace biopsy::native {

using enum Allocations::Amount;

size_t SampleTotals::HashOfSite::operator()(const Site& site) const {
  const auto bytes = std::as_bytes(std::span(site.second.instructions));
  return hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}) + site.first;
}

void SampleTotals::allocated(const AllocationHooks::Sample& sample) {
  const std::optional<StackId> callers = callers_ ? callers_(sample) : kEmptyStack;
  if (!callers) return;
  ++samples_;
  Amounts& site = sites_[{*callers, *sample.stack}];
  site[kCount] += sample.weight;
  site[kBytes] += sample.weight * static_cast<double>(sample.bytes);
  const Survivor survivor{&site, sample.weight, sample.bytes};
  if (sample.call.is_of_mappings()) {
    unmapped(sample.object, sample.bytes);
    mappings_[sample.object] = survivor;
  } else {
    survivors_[sample.object] = survivor;
  }
}

void SampleTotals::unmapped(Address start, uint64_t bytes) {
  const Address end = start + bytes;
  auto at = mappings_.upper_bound(start);
  if (at != mappings_.begin()) --at;
  while (at != mappings_.end() && at->first < end) {
    const auto [first, whole] = *at;
    const Address last = first + whole.bytes;
    if (last <= start) {
      ++at;
      continue;
    }
    at = mappings_.erase(at);
    if (first < start) mappings_[first] = {whole.site, whole.weight, start - first};
    if (last > end) mappings_[end] = {whole.site, whole.weight, last - end};
  }
}

void SampleTotals::count_live(const std::function<bool(Address object)>& is_alive) {
  for (const auto& [object, survivor] : survivors_) {
    if (!is_alive(object)) continue;
    (*survivor.site)[kLiveCount] += survivor.weight;
    (*survivor.site)[kLiveBytes] += survivor.weight * static_cast<double>(survivor.bytes);
  }
}

void SampleTotals::count_mapped(
    const std::function<uint64_t(Address start, uint64_t bytes)>& bytes_that_count) {
  for (const auto& [start, survivor] : mappings_) {
    const auto bytes = static_cast<double>(bytes_that_count(start, survivor.bytes));
    (*survivor.site)[kLiveCount] += survivor.weight;
    (*survivor.site)[kLiveBytes] += survivor.weight * bytes;
  }
}

void SampleTotals::add_to(Profile& profile, const Frames& frames_of) const {
  for (const auto& [site, amounts] : sites_) {
    StackId stack = site.first;
    const std::vector<FrameId> frames = frames_of(site.second, stack != kEmptyStack);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      stack = profile.extend(stack, *frame);
    }
    profile.add(stack, amounts);
  }
}

}  // namespace biopsy::native
