#include <fmt/core.h>

#include <algorithm>

#include "crystal/crystal.h"
#include "crystal/fibers/context_switch.h"
#include "crystal/fibers/fiber_list.h"

namespace biopsy::crystal {

Registers saved_registers(const Target& target, Address fiber_id) {
  const Modules modules(target, target.recent_mappings());
  const Layout layout = require_layout(target, modules);
  FiberSample sample;
  walk_fiber_list(CachedMemory(target), layout, sample);
  const std::string id = to_string(fiber_id);
  const auto fiber = std::find_if(sample.fibers.begin(), sample.fibers.end(),
                                  [&](const SampledFiber& f) { return f.address == fiber_id; });
  if (fiber == sample.fibers.end()) {
    throw Error(fmt::format("{} has no fiber {}.", target.name(), id), "`fibers` lists them.");
  }
  if (!fiber->resumable) {
    throw Error(fmt::format("fiber {} is not parked: a thread is on its stack.", id),
                "`fibers` names the thread; switch to that instead.");
  }
  const auto top = fiber->stack_holds(fiber->stack_top)
                       ? parked_top(target.processor(), target, fiber->stack_top)
                       : std::nullopt;
  if (!top) throw Error(fmt::format("the stack of fiber {} cannot be read.", id));
  if (is_unstarted(*top, fiber->stack_bottom)) {
    throw Error(fmt::format("fiber {} has not started, so it has no frames.", id));
  }
  return top->registers;
}

}  // namespace biopsy::crystal
