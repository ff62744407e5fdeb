#pragma once

#include <unordered_map>
#include <unordered_set>

#include "crystal/fibers/waits/evidence.h"
#include "crystal/layout/layout.h"

namespace biopsy::crystal {

// Tells channels, mutexes and IOs from other objects by their shape, and learns from each which
// fibers it lists as waiting. Only that list counts: a pointer on a stack may be a leftover.
class WaitObjects {
 public:
  WaitObjects(const Memory& memory, const FiberLayout& layout, bool is_built_for_threads)
      : memory_(memory), fiber_type_(layout.type_id), is_built_for_threads_(is_built_for_threads) {}

  // Looks at what may be one of them; at each address once.
  void examine(Address address);

  // What the objects examined so far say of a fiber; null if none lists it.
  const Evidence* evidence_on(Address fiber) const;

 private:
  bool is_fiber(Address address) const;
  uint32_t bytes_of_lock(Address first_word) const;
  std::vector<Address> read_mutex_queue(Address queue) const;
  bool read_channel(const Object& channel);
  bool read_queue_mutex(const Object& mutex);
  bool read_ring_mutex(const Object& mutex);
  bool read_evented_io(const Object& io, uint32_t step);
  void read_io_with_one_waiter(const Object& io);
  void read_io_direction(const Object& io, uint32_t waiters, uint32_t events);

  const Memory& memory_;
  uint32_t fiber_type_;
  bool is_built_for_threads_;
  std::unordered_set<Address> examined_;
  std::unordered_map<Address, Evidence> evidence_;
};

// Offsets into a node of a channel's or a Mutex's ring, and of a Sync::Mutex's.
inline constexpr uint32_t kChannelNodeFiber = 16;
inline constexpr uint32_t kWaiterFiber = 32;

}  // namespace biopsy::crystal
