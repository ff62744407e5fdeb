#include "crystal/profiler/parked_stacks.h"

#include "crystal/fibers/context_switch.h"
#include "crystal/fibers/fiber_list.h"
#include "crystal/values/object.h"
#include "heap/graph/hash.h"

namespace biopsy::crystal {

uint64_t ParkedStacks::look(StackReader& reader, const OnFiber& on_fiber) {
  FiberSample sample;
  walk_fiber_list(CachedMemory(memory_), layout_, sample);
  std::vector<SampledFiber*> parked;
  for (SampledFiber& fiber : sample.fibers) {
    if (fiber.resumable) parked.push_back(&fiber);
  }
  const auto copies = copy_stacks(memory_, parked);

  std::unordered_map<Address, Known> still_parked(parked.size());
  const auto pass_on = [&](const SampledFiber& fiber, Known known) {
    still_parked.emplace(fiber.address, known);
    on_fiber({.address = fiber.address, .name = fiber.name, .proc = fiber.proc}, known.stack);
  };
  std::vector<SampledFiber*> changed;
  for (SampledFiber* fiber : parked) {
    const auto known = known_.find(fiber->address);
    if (known != known_.end() && known->second.digest == hash_bytes(fiber->stack.bytes())) {
      pass_on(*fiber, known->second);
    } else {
      changed.push_back(fiber);
    }
  }

  // A new stack is good if it reads the same twice, and its fiber is parked there in between.
  const FiberLayout& layout = layout_.fiber;
  uint64_t torn = std::erase_if(changed, [&](const SampledFiber* fiber) {
    const Object now(memory_, fiber->address, layout.resumable + kWord);
    return now[layout.resumable].value() != 1 || now[layout.stack_top] != fiber->stack_top;
  });
  if (!changed.empty()) torn += mark_moved(memory_, changed);
  for (const SampledFiber* fiber : changed) {
    const auto top = parked_top(kOwnProcessor, fiber->stack, fiber->stack_top);
    if (fiber->has_moved || !top || is_unstarted(*top, fiber->stack_bottom)) continue;
    pass_on(*fiber, {hash_bytes(fiber->stack.bytes()),
                     reader.read_parked(*top, fiber->stack, fiber->stack_bottom)});
  }
  known_ = std::move(still_parked);
  return torn;
}

}  // namespace biopsy::crystal
