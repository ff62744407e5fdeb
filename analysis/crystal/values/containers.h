#pragma once

#include <optional>
#include <vector>

#include "crystal/values/object.h"

namespace biopsy::crystal {

inline constexpr size_t kMostFibers = 1 << 22;

struct Deque {
  int32_t type_id;
  int32_t start;
  int32_t size;
  int32_t capacity;
  Address buffer;

  bool is_plausible() const {
    return type_id > 0 && start >= 0 && size >= 0 && start <= capacity && size <= capacity &&
           (capacity == 0 || buffer);
  }
};

// The items of a Deque(Fiber), first to last. Nothing for any other object.
std::optional<std::vector<Address>> read_fiber_deque(const Memory& memory, Address deque,
                                                     uint32_t fiber_type);

// The buffer of an Array, as `words_of_an_item` words for each of its first `limit` items.
std::vector<Address> read_array(const Memory& memory, Address array, size_t words_of_an_item,
                                size_t limit);

// The nodes of a Crystal::PointerLinkedList, a ring whose nodes start with `previous` and `next`.
// Empty unless every link is returned.
std::vector<Address> read_ring(const Memory& memory, Address head);

}  // namespace biopsy::crystal
