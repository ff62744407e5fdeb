#include "crystal/fibers/wakers.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "crystal/gc/walk.h"
#include "fibers/verdicts/never_wakes.h"

namespace biopsy::crystal {
namespace {

// The search gives up after so many pages of the heap, and one more for every two fibers.
constexpr size_t kMostPages = 1024;

// It follows only references that the full check in never_wakes.cpp counts too. So it never enters
// a Fiber, whose links are the runtime's.
class WakerSearch {
 public:
  WakerSearch(const Memory& memory, const Layout& layout, const FiberSample& sample,
              const FiberSnapshot& snapshot, Monitor& monitor)
      : memory_(memory), layout_(layout), sample_(sample), monitor_(monitor) {
    for (uint32_t index = 0; index < snapshot.fibers.size(); ++index) {
      const Fiber& fiber = snapshot.fibers[index];
      if (!needs_waker(fiber)) {
        live_.push_back(index);
        continue;
      }
      ++left_;
      is_asleep_[index] = true;
      for (const Address object : fiber.wait->objects) waiters_[object].push_back(index);
      if (fiber.wait->depends_on) waiters_[fiber.wait->depends_on].push_back(index);
    }
  }

  bool run(const Modules& modules) {
    // Constants often are the channels, and then the collector's tables need not be read.
    scan_globals(*modules.executable(), [&](Address word) { wake_waiters_on(word); });
    if (left_ == 0) return true;

    const gc::Blocks blocks(memory_, modules, monitor_, sample_.threads);
    is_read_.resize(blocks.all().size());
    const auto follow = [&](Address word) { reach(blocks.object_at(word)); };
    scan_globals(*modules.executable(), follow);
    while (left_ > 0 && (!live_.empty() || !pending_.empty())) {
      if (++steps_ % 1024 == 0) monitor_.check();
      if (live_.empty()) {
        scan_object(blocks, take(pending_), follow);
      } else {
        scan_stack(sample_.fibers[take(live_)], follow);
      }
    }
    return left_ == 0;
  }

 private:
  template <typename T>
  static T take(std::deque<T>& queue) {
    const T first = queue.front();
    queue.pop_front();
    return first;
  }

  static void scan(std::string_view bytes, const auto& use) {
    for (size_t at = 0; at + gc::kWordBytes <= bytes.size(); at += gc::kWordBytes) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[at], sizeof word);
      use(Address(word));
    }
  }

  // The address of a lock's owner makes nothing live, but that fiber being live does.
  void wake_waiters_on(Address object, bool is_live_fiber = false) {
    const auto found = waiters_.find(object);
    if (found == waiters_.end()) return;
    if (!is_live_fiber && memory_.try_read<uint32_t>(object) == layout_.fiber.type_id) return;
    for (const uint32_t index : found->second) {
      if (!is_asleep_[index]) continue;
      is_asleep_[index] = false;
      --left_;
      live_.push_back(index);
    }
    waiters_.erase(found);
  }

  void reach(Address object) {
    if (!object || seen_.size() > most_objects_ || !seen_.insert(object).second) return;
    wake_waiters_on(object);
    pending_.push_back(object);
  }

  void scan_globals(const Module& module, const auto& use) {
    for (const gc::Extent extent : gc::globals_of(module)) {
      gc::read_in_parts(memory_, extent, monitor_, [&](Address, std::span<const Address> words) {
        for (const Address word : words) use(word);
      });
    }
  }

  // Below a thread's stack pointer is only what earlier calls left.
  void scan_stack(const SampledFiber& fiber, const auto& use) {
    wake_waiters_on(fiber.address, true);
    const std::string_view bytes = fiber.stack.bytes();
    const Address top =
        fiber.thread != nullptr ? fiber.thread->registers.stack_pointer() : fiber.stack.start();
    scan(bytes.substr(std::min<uint64_t>(top - fiber.stack.start(), bytes.size())), use);
  }

  void scan_object(const gc::Blocks& blocks, Address object, const auto& use) {
    const uint32_t number = blocks.block_at(object);
    const gc::Block& block = blocks.all()[number];
    if (!block.holds_pointers) return;
    if (!is_read_[number]) {
      const size_t pages = block.object_bytes / gc::kPageBytes + 1;
      if (pages > pages_left_) return;
      pages_left_ -= pages;
      is_read_[number] = true;
    }
    if (heap_.read<uint32_t>(object) == layout_.fiber.type_id) return;
    scan(heap_.read_bytes(object, block.object_bytes), use);
  }

  const Memory& memory_;
  const Layout& layout_;
  const FiberSample& sample_;
  Monitor& monitor_;
  CachedMemory heap_{memory_};
  size_t pages_left_ = kMostPages + sample_.fibers.size() / 2;
  size_t most_objects_ = 16 * pages_left_;
  size_t steps_ = 0;

  // Fibers go by their place in the sample.
  std::unordered_map<Address, std::vector<uint32_t>> waiters_;
  std::vector<bool> is_asleep_ = std::vector<bool>(sample_.fibers.size());
  size_t left_ = 0;  // that are asleep
  std::deque<uint32_t> live_;

  std::unordered_set<Address> seen_;
  std::deque<Address> pending_;
  std::vector<bool> is_read_;  // by block
};

}  // namespace

bool needs_waker(const Fiber& fiber) {
  return may_never_wake(fiber) && std::ranges::count(fiber.wait->objects, fiber.id) == 0;
}

bool finds_every_waker(const Memory& memory, const Modules& modules, const Layout& layout,
                       const FiberSample& sample, const FiberSnapshot& snapshot,
                       Monitor& monitor) try {
  return WakerSearch(memory, layout, sample, snapshot, monitor).run(modules);
} catch (const Error&) {  // the collector's tables changed as they were read
  monitor.check();
  return false;
}

}  // namespace biopsy::crystal
