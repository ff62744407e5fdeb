#pragma once

#include <unordered_map>
#include <vector>

#include "ruby/profiler/stack_copy.h"

namespace biopsy::ruby {

struct Method {
  Address entry;           // null outside any method
  uint64_t called_as = 0;  // an ID
  Address iseq;            // null unless it was written with `def`
};

// Follows frames' environments, in a copy of their stack or in the heap, to their methods. What is
// read from the heap is kept until the next epoch.
class Scopes {
 public:
  struct Scope {
    uint64_t flags = 0;
    Method method;       // that it is, or lies in
    uint64_t block = 0;  // that was given to that method, as a tagged pointer
  };

  Scopes(const Memory& memory, const Layout& layout, const StackCopy& copy)
      : memory_(memory), at_(layout), copy_(copy) {}

  void start_epoch();

  // Nothing if `environment` does not lead to one.
  std::optional<Scope> at(Address environment);

  // The method that was last seen with this code, if any.
  Method method_with(Address iseq) const;

  // Forgets what the last at() read, since it may have followed a stale word to a dead object.
  void distrust_last();

 private:
  struct Environment {
    uint64_t entry = 0;
    uint64_t outer_or_block = 0;
    uint64_t flags = 0;
  };

  std::optional<Environment> environment_at(Address address);
  Method method_at(Address entry);
  Method read_method(Address entry) const;

  const Memory& memory_;
  const Layout& at_;
  const StackCopy& copy_;
  std::unordered_map<Address, Environment> environments_;
  std::unordered_map<Address, Method> methods_;
  std::unordered_map<Address, Method> methods_by_code_;
  std::vector<Address> last_read_;
};

}  // namespace biopsy::ruby
