#include "ruby/profiler/places.h"

#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby {

void Places::start_epoch() {
  // Code that is made and dropped all the time would otherwise pile up.
  constexpr size_t kMostKept = 20'000;
  constexpr uint64_t kEpochsKept = 8;
  if (known_.size() > kMostKept && epoch_ % kEpochsKept == 0) {
    std::erase_if(known_,
                  [&](const auto& entry) { return epoch_ - entry.second.epoch > kEpochsKept; });
  }
  ++epoch_;
}

Places::Place Places::at(const Key& key) {
  const auto found = known_.find(key);
  if (found != known_.end() &&
      (found->second.epoch == epoch_ || found->second.witness.still_holds(memory_))) {
    found->second.epoch = epoch_;
    return found->second.place;
  }
  return known_.insert_or_assign(key, describe(key)).first->second.place;
}

Places::Known Places::describe(const Key& key) {
  const Layout& at = roots_.layout;
  const CachedMemory pages(memory_);
  const WitnessedMemory witnessed(pages);
  const Objects objects(witnessed, at);
  const Names names(objects, roots_.vm, roots_.symbols);
  Backtraces backtraces(objects, names, ruby_);
  const Backtraces::Place& found =
      backtraces.place_of({.iseq = key.iseq, .pc = key.pc, .method = key.method});

  // Which of its methods Ruby writes in C changes with each release, so all are shown alike.
  Frame frame = found.is_primitive ? Frame{.function = found.frame.function} : found.frame;
  if (frame.function.empty()) frame.function = "(unknown C function)";
  Place place{.frame = profile_.intern(std::move(frame)), .is_handler = found.is_handler};
  if (key.iseq) {
    const Address body = objects.pointer(key.iseq, at.iseq_body);
    const Address code = objects.pointer(body, at.body_code);
    const uint64_t words = objects.number<uint32_t>(body, at.body_words);
    const uint64_t position = (key.pc - code) / 8;
    const bool is_inside = position <= words;
    place.can_have_callee = is_inside || found.is_primitive;
    // A call's last operand describes it, or the one before if the last is a block.
    if (is_inside && position >= 2) {
      place.callees = {callee_of(pages, key.pc - 8), callee_of(pages, key.pc - 16)};
      // A method's code ends with `leave`, which tells what that instruction looks like.
      place.is_past_return =
          pages.try_read<uint64_t>(key.pc - 8) == pages.try_read<uint64_t>(code + (words - 1) * 8);
    }
  }
  return {.place = place, .witness = witnessed.witness(), .epoch = epoch_};
}

// Any other operand gives a number that is no method's ID.
uint64_t Places::callee_of(const Memory& memory, Address operand) const {
  constexpr uint64_t kInlineCacheBytes = 64;
  constexpr uint64_t kNameInCallInfo = 16;
  const auto word = [&](Address address) { return memory.try_read<uint64_t>(address).value_or(0); };
  const Address call_data(word(operand));
  if (call_data.value() <= 0xffff) return 0;
  if (!ruby_.is_at_least(3, 0)) return word(call_data + kInlineCacheBytes);
  const uint64_t info = word(call_data);
  const bool is_packed = (info & 1) != 0;
  return is_packed ? info >> 32 : word(Address(info) + kNameInCallInfo);
}

}  // namespace biopsy::ruby
