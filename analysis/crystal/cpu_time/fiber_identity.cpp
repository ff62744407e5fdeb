#include "crystal/cpu_time/fiber_identity.h"

#include <algorithm>

#include "crystal/values/object.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {

std::optional<FiberIdentity> identify_fiber(const Memory& heap, const FiberLayout& layout,
                                            Address address) {
  constexpr size_t kLongestName = 1024;
  const Object fiber(heap, address, std::min(layout.proc + 2 * kWord, Object::kBytes));
  if (fiber.type_id() != layout.type_id || !fiber[layout.proc]) return std::nullopt;
  FiberIdentity identity{.address = address,
                         .proc = fiber[layout.proc],
                         .closure = fiber[layout.proc + kWord],
                         .stack_limit = fiber[layout.stack_limit]};
  if (!fiber[layout.name]) return identity;
  identity.name = read_string(heap, fiber[layout.name], kLongestName);
  return identity.name ? std::optional(identity) : std::nullopt;
}

}  // namespace biopsy::crystal
