#pragma once

#include <map>
#include <optional>

#include "crystal/cpu_time/allowance.h"
#include "crystal/cpu_time/fiber_identity.h"
#include "target/stack_tap.h"

namespace biopsy::crystal {

// Tells whose stack a sample is of, though that fiber may have ended since.
class FiberFinder {
 public:
  FiberFinder(const Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  // `bottom` is that of a spawned fiber's stack, or null if the sample shows none.
  std::optional<FiberIdentity> find(const StackTap::Sample& sample, Address bottom);

 private:
  struct Listed {
    Address fiber;
    Address stack_limit;
  };

  std::optional<FiberIdentity> owner(Address candidate, Address stack_pointer) const;
  std::optional<FiberIdentity> find_on_stack(const StackTap::Sample& sample, Address bottom) const;
  std::optional<FiberIdentity> find_in_list(Address stack_pointer) const;
  void read_list();

  const Memory& memory_;
  Layout layout_;
  std::map<Address, Listed> listed_;  // by the bottom of the stack
  Allowance listing_{20};
};

}  // namespace biopsy::crystal
