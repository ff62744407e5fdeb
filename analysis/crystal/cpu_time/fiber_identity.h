#pragma once

#include <optional>
#include <string>

#include "crystal/layout/layout.h"

namespace biopsy::crystal {

// Enough of a fiber to name it after it has ended, and to tell it from the next at its address.
struct FiberIdentity {
  Address address;
  std::optional<std::string> name;
  Address proc;
  Address closure;
  Address stack_limit;

  bool operator==(const FiberIdentity&) const = default;
};

// Nothing unless a fiber is there.
std::optional<FiberIdentity> identify_fiber(const Memory& heap, const FiberLayout& layout,
                                            Address address);

}  // namespace biopsy::crystal
