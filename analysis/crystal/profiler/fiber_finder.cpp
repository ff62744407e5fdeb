#include "crystal/profiler/fiber_finder.h"

#include <algorithm>

#include "crystal/fibers/fiber_list.h"
#include "crystal/values/object.h"

namespace biopsy::crystal {

std::optional<FiberIdentity> FiberFinder::find(const StackTap::Sample& sample, Address bottom) {
  if (auto fiber = bottom ? find_on_stack(sample, bottom) : std::nullopt) return fiber;
  const Address stack_pointer = sample.registers.stack_pointer();
  // A spawned fiber's stack is soon another's, so an old list is the last resort.
  if (auto fiber = bottom ? std::nullopt : find_in_list(stack_pointer)) return fiber;
  listing_.spend_on([&] { read_list(); });
  return find_in_list(stack_pointer);
}

std::optional<FiberIdentity> FiberFinder::owner(Address candidate, Address stack_pointer) const {
  const FiberLayout& layout = layout_.fiber;
  const Object fiber(memory_, candidate, layout.stack_bottom + kWord);
  const bool holds = fiber.type_id() == layout.type_id &&
                     stack_pointer >= fiber[layout.stack_limit] &&
                     stack_pointer < fiber[layout.stack_bottom];
  return holds ? identify_fiber(memory_, layout, candidate) : std::nullopt;
}

// Fiber#run, at the bottom of the stack, needs `self` again after the block. So that is in its
// frame, or in a register that the block has saved or left alone.
std::optional<FiberIdentity> FiberFinder::find_on_stack(const StackTap::Sample& sample,
                                                        Address bottom) const {
  constexpr uint64_t kMostBytesOfFirstFrames = 512;
  const MemoryView stack(sample.start, sample.bytes);
  const Address stack_pointer = sample.registers.stack_pointer();
  const auto try_word = [&](Address word) {
    const bool is_object = is_pointer(word) && word.value() % kObjectAlignment == 0 &&
                           (word < layout_.image_start || word >= layout_.image_end) &&
                           (word < stack_pointer || word > bottom);
    return is_object ? owner(word, stack_pointer) : std::nullopt;
  };
  const Address lowest = std::max(stack_pointer, bottom - kMostBytesOfFirstFrames);
  for (Address slot = bottom - kWord; slot >= lowest; slot = slot - kWord) {
    if (auto fiber = try_word(word_at(stack, slot))) return fiber;
  }
  for (const uint8_t number : sample.registers.architecture().preserved) {
    if (auto fiber = try_word(Address(sample.registers[number]))) return fiber;
  }
  return std::nullopt;
}

std::optional<FiberIdentity> FiberFinder::find_in_list(Address stack_pointer) const {
  const auto above = listed_.upper_bound(stack_pointer);
  if (above == listed_.end() || stack_pointer < above->second.stack_limit) return std::nullopt;
  return owner(above->second.fiber, stack_pointer);
}

void FiberFinder::read_list() {
  FiberSample sample;
  walk_fiber_list(CachedMemory(memory_), layout_, sample);
  listed_.clear();
  for (const SampledFiber& fiber : sample.fibers) {
    listed_[fiber.stack_bottom] = {fiber.address, fiber.stack_limit};
  }
}

}  // namespace biopsy::crystal
