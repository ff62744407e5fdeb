#include "profile/profile.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace biopsy {

Profile::Profile(std::vector<Measure> measures)
    : measures_(std::move(measures)), values_(measures_.size()) {}

FrameId Profile::intern(Frame frame) {
  if (!frame.function.empty()) frame.address = {};
  const auto [entry, is_new] = frame_ids_.try_emplace(std::move(frame), frame_count());
  if (is_new) frames_.push_back(&entry->first);
  return entry->second;
}

StackId Profile::extend(StackId caller, FrameId callee) {
  if (stack_count() == UINT32_MAX) throw Error("the profile has too many distinct stacks.");
  const auto [entry, is_new] =
      stack_ids_.try_emplace(uint64_t{caller} << 32 | callee, stack_count());
  if (is_new) {
    stacks_.push_back({caller, callee});
    values_.resize(values_.size() + measures_.size());
  }
  return entry->second;
}

StackId Profile::stack_of(std::span<const FrameId> innermost_first) {
  StackId stack = kEmptyStack;
  for (size_t index = innermost_first.size(); index-- > 0;) {
    stack = extend(stack, innermost_first[index]);
  }
  return stack;
}

std::vector<FrameId> Profile::frames_of(StackId stack) const {
  std::vector<FrameId> frames;
  for (; stack != kEmptyStack; stack = caller_of(stack)) frames.push_back(top_of(stack));
  return frames;
}

void Profile::add(StackId stack, std::span<const double> amounts) {
  for (size_t measure = 0; measure < amounts.size(); ++measure) {
    add(stack, measure, amounts[measure]);
  }
}

OwnerId Profile::intern_owner(const Owner& owner) {
  const auto [entry, is_new] = owner_ids_.try_emplace(owner, owner_count());
  if (is_new) owners_.push_back(&entry->first);
  return entry->second;
}

void Profile::add_owned(OwnerId owner, StackId stack, double amount) {
  add(stack, 0, amount);
  shares_[{stack, owner}] += amount;
}

std::vector<StackId> Profile::weighted_stacks() const {
  std::vector<StackId> stacks;
  for (StackId stack = 0; stack < stack_count(); ++stack) {
    const std::span<const double> own = values(stack);
    if (std::any_of(own.begin(), own.end(), [](double value) { return value != 0; })) {
      stacks.push_back(stack);
    }
  }
  return stacks;
}

std::vector<double> Profile::totals(size_t measure) const {
  std::vector<double> sums(stack_count());
  for (StackId stack = stack_count(); stack-- > 0;) {
    sums[stack] += values(stack)[measure];
    if (stack != kEmptyStack) sums[caller_of(stack)] += sums[stack];
  }
  return sums;
}

uint64_t rounded(double value) {
  constexpr double kMost = 1e18;
  return value > 0 ? static_cast<uint64_t>(std::llround(std::min(value, kMost))) : 0;
}

}  // namespace biopsy
