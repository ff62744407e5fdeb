#include "crystal/fibers/fiber_list.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "crystal/values/containers.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kLongestName = 1024;

// A set that allocates seldom, for the target is kept waiting while it fills.
class AddressSet {
 public:
  explicit AddressSet(size_t expected) : slots_(std::bit_ceil(2 * expected + 64)) {}

  bool contains(Address address) const { return slots_[slot_of(address)] == address; }

  // False if it was there.
  bool insert(Address address) {
    if (contains(address)) return false;
    if (2 * ++size_ > slots_.size()) {
      for (const Address old : std::exchange(slots_, std::vector<Address>(2 * slots_.size()))) {
        if (old) slots_[slot_of(old)] = old;
      }
    }
    slots_[slot_of(address)] = address;
    return true;
  }

 private:
  size_t slot_of(Address address) const {
    size_t slot = (address.value() * 0x9e3779b97f4a7c15 >> 32) & (slots_.size() - 1);
    while (slots_[slot] && slots_[slot] != address) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  std::vector<Address> slots_;
  size_t size_ = 0;
};

class ListWalk {
 public:
  ListWalk(const Memory& heap, const FiberLayout& layout, size_t expected)
      : heap_(heap), layout_(layout), seen_(expected) {}

  // Appends the fibers from `first` along the link at offset `link`. True if it came to a null.
  bool follow(Address first, uint32_t link, std::vector<SampledFiber>& fibers) {
    for (Address at = first; at;) {
      const Object fiber = object_at(at);
      if (!is_fiber(fiber) || fibers.size() == kMostFibers || !seen_.insert(at)) return false;
      read_fiber(fiber, fibers.emplace_back());
      at = fiber[link];
    }
    return true;
  }

  // The runtime changes `next` first and the tail afterwards, so in the middle of a push or a
  // delete the tail is one step from the last fiber.
  bool is_near_tail(Address last, Address tail) const {
    if (last == tail || object_at(last)[layout_.previous] == tail) return true;
    const Address previous = object_at(tail)[layout_.previous];
    return is_fiber(object_at(tail)) && (previous == last || (!previous && !seen_.contains(tail)));
  }

 private:
  Object object_at(Address address) const { return {heap_, address, layout_.proc + kWord}; }
  bool is_fiber(const Object& object) const { return object.type_id() == layout_.type_id; }

  void read_fiber(const Object& object, SampledFiber& fiber) const {
    const Address name = object[layout_.name];
    fiber.address = object.address();
    if (name) fiber.name = read_string(heap_, name, kLongestName);
    fiber.proc = object[layout_.proc];
    fiber.stack_limit = object[layout_.stack_limit];
    fiber.stack_top = object[layout_.stack_top];
    fiber.stack_bottom = object[layout_.stack_bottom];
    fiber.resumable = object[layout_.resumable].value() == 1;
  }

  const Memory& heap_;
  const FiberLayout& layout_;
  AddressSet seen_;
};

}  // namespace

void walk_fiber_list(const Memory& heap, const Layout& layout, FiberSample& sample) {
  const auto list = heap.read<LinkedList>(layout.fibers);
  ListWalk walk(heap, layout.fiber, sample.fibers.capacity());
  const bool ended = walk.follow(list.head, layout.fiber.next, sample.fibers);
  const Address last = sample.fibers.empty() ? layout.fibers : sample.fibers.back().address;
  if (ended && !sample.fibers.empty() && walk.is_near_tail(last, list.tail)) return;

  // What lies beyond the damage can still be reached from the other end.
  sample.broken_link = last;
  const auto reached = std::ssize(sample.fibers);
  walk.follow(list.tail, layout.fiber.previous, sample.fibers);
  std::reverse(sample.fibers.begin() + reached, sample.fibers.end());
}

}  // namespace biopsy::crystal
