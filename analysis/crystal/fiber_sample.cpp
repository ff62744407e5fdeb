#include "crystal/fiber_sample.h"

#include <algorithm>
#include <unordered_set>

#include "crystal/context_switch.h"
#include "crystal/strings.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kMostFibers = 1 << 22;
constexpr size_t kMostThreads = 1 << 16;
constexpr size_t kLongestName = 1024;

// Deep stacks lose their outer frames, rather than keep the target waiting.
constexpr uint64_t kMostBytesOfAStack = 1 << 20;
constexpr uint64_t kBytesForDeepStacks = 64 << 20;
constexpr uint64_t kBytesOfAShallowStack = 8 << 10;

class ListWalk {
 public:
  ListWalk(const Memory& heap, const FiberLayout& layout) : heap_(heap), layout_(layout) {}

  // Appends the fibers from `first` along the link at offset `link`. True if it came to a null.
  bool follow(Address first, uint32_t link, std::vector<SampledFiber>& fibers) {
    for (Address at = first; at; at = heap_.read<Address>(at + link)) {
      if (!is_fiber(at) || seen_.size() == kMostFibers || !seen_.insert(at).second) return false;
      fibers.push_back(read_fiber(at));
    }
    return true;
  }

  // The runtime changes `next` first and the tail afterwards, so in the middle of a push or a
  // delete the tail is one step from the last fiber.
  bool is_near_tail(Address last, Address tail) const {
    if (last == tail || previous(last) == tail) return true;
    return is_fiber(tail) && (previous(tail) == last || (!previous(tail) && !seen_.contains(tail)));
  }

 private:
  bool is_fiber(Address address) const {
    return heap_.try_read<uint32_t>(address) == layout_.type_id &&
           heap_.try_read<Address>(address + layout_.proc).has_value();
  }

  Address previous(Address fiber) const { return heap_.read<Address>(fiber + layout_.previous); }

  SampledFiber read_fiber(Address address) const {
    const auto field = [&](uint32_t offset) { return heap_.read<Address>(address + offset); };
    const Address name = field(layout_.name);
    return {.address = address,
            .name = name ? read_string(heap_, name, kLongestName) : std::nullopt,
            .proc = field(layout_.proc),
            .stack_limit = field(layout_.stack_limit),
            .stack_top = field(layout_.stack_top),
            .stack_bottom = field(layout_.stack_bottom),
            .resumable = field(layout_.resumable).value() == 1};
  }

  const Memory& heap_;
  const FiberLayout& layout_;
  std::unordered_set<Address> seen_;
};

void walk_list(const Memory& heap, const Layout& layout, FiberSample& sample) {
  const auto list = heap.read<LinkedList>(layout.fibers);
  ListWalk walk(heap, layout.fiber);
  const bool ended = walk.follow(list.head, layout.fiber.next, sample.fibers);
  const Address last = sample.fibers.empty() ? layout.fibers : sample.fibers.back().address;
  if (ended && !sample.fibers.empty() && walk.is_near_tail(last, list.tail)) return;

  // What lies beyond the damage can still be reached from the other end.
  sample.broken_link = last;
  const auto reached = std::ssize(sample.fibers);
  walk.follow(list.tail, layout.fiber.previous, sample.fibers);
  std::reverse(sample.fibers.begin() + reached, sample.fibers.end());
}

bool read_queue(const Memory& heap, Address address, std::vector<Address>& queued) {
  const auto queue = heap.try_read<Deque>(address);
  if (!queue || !queue->is_plausible() || queued.size() + queue->size > kMostFibers) return false;
  for (int64_t index = 0; index < queue->size; ++index) {
    const uint64_t slot = (queue->start + index) % queue->capacity;
    const auto fiber = heap.try_read<Address>(queue->buffer + slot * sizeof(Address));
    if (!fiber) return false;
    queued.push_back(*fiber);
  }
  return true;
}

std::optional<std::vector<Address>> read_run_queues(const Memory& heap,
                                                    const SchedulerLayout& layout) {
  const auto field = [&](Address object, uint32_t offset) {
    return heap.try_read<Address>(object + offset).value_or(Address());
  };
  std::vector<Address> queued;
  Address thread = heap.read<LinkedList>(layout.threads).head;
  for (size_t count = 0; thread; ++count) {
    if (count == kMostThreads) return std::nullopt;
    const Address scheduler = field(thread, layout.scheduler);  // made on first use
    if (scheduler && !read_queue(heap, field(scheduler, layout.run_queue), queued)) {
      return std::nullopt;
    }
    thread = layout.next_thread != 0 ? field(thread, layout.next_thread) : Address();
  }
  return queued;
}

void copy_stacks(const Memory& memory, const std::vector<Thread>& threads, FiberSample& sample) {
  uint64_t spare_bytes = kBytesForDeepStacks;
  for (SampledFiber& fiber : sample.fibers) {
    Address start = fiber.stack_top;
    for (const Thread& thread : threads) {
      const Address pointer = thread.registers.stack_pointer();
      if (!fiber.stack_holds(pointer)) continue;
      fiber.thread = &thread;
      start = std::max(pointer - kRedZoneBytes, fiber.stack_limit);
    }
    if (!fiber.stack_holds(start)) continue;
    const uint64_t length = std::min(
        {fiber.stack_bottom - start, kMostBytesOfAStack, kBytesOfAShallowStack + spare_bytes});
    spare_bytes -= length - std::min(length, kBytesOfAShallowStack);
    fiber.stack = CopiedMemory(memory, start, length);
    if (fiber.thread != nullptr && fiber.stack.bytes().empty()) {  // the red zone is not mapped yet
      fiber.stack = CopiedMemory(memory, fiber.thread->registers.stack_pointer(), length);
    }
  }
}

}  // namespace

FiberSample sample_fibers(const Memory& memory, const Layout& layout,
                          const std::vector<Thread>& threads) {
  const CachedMemory heap(memory);
  FiberSample sample;
  walk_list(heap, layout, sample);
  if (layout.scheduler) sample.queued = read_run_queues(heap, *layout.scheduler);
  copy_stacks(memory, threads, sample);
  return sample;
}

}  // namespace biopsy::crystal
