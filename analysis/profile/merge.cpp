#include "profile/merge.h"

#include <algorithm>

#include "base/error.h"

namespace biopsy {
namespace {

void add_stacks(Profile& whole, const Profile& part, const std::optional<std::string>& process) {
  std::vector<FrameId> frames(part.frame_count());
  for (FrameId id = 0; id < frames.size(); ++id) frames[id] = whole.intern(part.frame(id));
  std::vector<StackId> stacks(part.stack_count(), kEmptyStack);
  for (StackId id = 1; id < stacks.size(); ++id) {
    stacks[id] = whole.extend(stacks[part.caller_of(id)], frames[part.top_of(id)]);
  }
  const auto owner_like = [&](Owner owner) {
    if (process) owner.process = *process;
    return whole.intern_owner(owner);
  };
  std::vector<OwnerId> owners(part.owner_count());
  for (OwnerId id = 0; id < owners.size(); ++id) owners[id] = owner_like(part.owner(id));
  for (const auto& [key, amount] : part.shares()) {
    whole.add_owned(owners[key.second], stacks[key.first], amount);
  }
  for (const StackId stack : part.weighted_stacks()) {
    const std::span<const double> values = part.values(stack);
    if (part.shares().empty()) whole.add_owned(owner_like({}), stacks[stack], values[0]);
    for (size_t measure = 1; measure < values.size(); ++measure) {
      whole.add(stacks[stack], measure, values[measure]);
    }
  }
}

template <typename Amount>
void add_known(std::optional<Amount>& sum, const std::optional<Amount>& amount) {
  if (amount) sum = sum.value_or(Amount()) + *amount;
}

}  // namespace

void merge_into(Recording& whole, const Recording& part,
                const std::optional<std::string>& process) {
  if (whole.profile.weighted_stacks().empty()) {
    whole.profile = Profile(part.profile.measures());
    whole.method = part.method;
  }
  if (std::ranges::equal(whole.profile.measures(), part.profile.measures(), {}, &Measure::name,
                         &Measure::name)) {
    add_stacks(whole.profile, part.profile, process);
  } else if (!part.profile.weighted_stacks().empty()) {
    throw Error("its profile does not count what the others count.");
  }
  add_known(whole.samples, part.samples);
  add_known(whole.overhead, part.overhead);
  for (const auto& [key, times] : part.repeats) whole.add_repeat(key.first, key.second, times);
  whole.torn_samples += part.torn_samples;
  whole.pause = std::max(whole.pause, part.pause);
  whole.call_durations.insert(whole.call_durations.end(), part.call_durations.begin(),
                              part.call_durations.end());
  constexpr size_t kMostNotes = 30;
  for (const std::string& note : part.notes) {
    if (whole.notes.size() < kMostNotes && std::ranges::count(whole.notes, note) == 0) {
      whole.notes.push_back(note);
    }
  }
}

}  // namespace biopsy
