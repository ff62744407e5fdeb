#include "crystal/layout.h"

#include <algorithm>
#include <array>

#include "crystal/strings.h"
#include "target/sampled_memory.h"

namespace biopsy::crystal {
namespace {

constexpr uint32_t kWord = 8;

// The start of an object of unknown size, so later words may be a neighbour's. Every search
// therefore takes its first match.
class Object {
 public:
  static constexpr uint32_t kBytes = 320;

  Object(const Memory& memory, Address address) : address_(address) {
    if (address && address.value() % kWord == 0) {
      memory.read_some(address, std::as_writable_bytes(std::span(words_)));
    }
  }

  Address address() const { return address_; }
  uint32_t type_id() const { return static_cast<uint32_t>(words_[0].value()); }
  Address operator[](uint32_t offset) const {
    return offset < kBytes ? words_[offset / kWord] : Address();
  }

 private:
  Address address_;
  std::array<Address, kBytes / kWord> words_{};
};

// The first offset after `after` that fits, or 0.
uint32_t find_offset(uint32_t after, const auto& fits) {
  for (uint32_t offset = after + kWord; offset < Object::kBytes; offset += kWord) {
    if (fits(offset)) return offset;
  }
  return 0;
}

// Where the first node of a list keeps `next`, which `previous` follows.
uint32_t find_next_offset(const Memory& memory, const Object& head) {
  return find_offset(0, [&](uint32_t offset) {
    if (!head[offset] || head[offset] == head.address() || head[offset + kWord]) return false;
    const Object second(memory, head[offset]);
    return second.type_id() == head.type_id() && second[offset + kWord] == head.address();
  });
}

bool has_context(const Object& fiber, const FiberLayout& layout) {
  return fiber[layout.resumable].value() <= 1 && fiber[layout.stack_limit] &&
         fiber[layout.stack_limit] < fiber[layout.stack_top];
}

std::optional<FiberLayout> probe_fiber(const Memory& memory, const Module& executable,
                                       const Object& first) {
  FiberLayout layout{.type_id = first.type_id()};
  if (!has_context(first, layout)) return std::nullopt;
  layout.next = find_next_offset(memory, first);
  if (layout.next == 0) return std::nullopt;
  layout.name = layout.next - kWord;
  layout.previous = layout.next + kWord;

  const Object second(memory, first[layout.next]);
  const auto in_both = [&](const auto& holds) {
    return [&](uint32_t offset) { return holds(first, offset) && holds(second, offset); };
  };
  const auto ends_stack = [&](const Object& fiber, uint32_t offset) {
    constexpr uint64_t kDeepestStack = uint64_t{1} << 32;
    return fiber[offset] - fiber[layout.stack_top] < kDeepestStack;
  };
  const auto is_code = [&](const Object& fiber, uint32_t offset) {
    const Module::Segment* segment = executable.segment_at(fiber[offset]);
    return segment != nullptr && segment->executable;
  };
  const auto is_name = [&](const Object& fiber, uint32_t offset) {
    return !fiber[offset] || read_string(memory, fiber[offset], 0).has_value();
  };
  layout.stack_bottom = find_offset(layout.stack_limit, in_both(ends_stack));
  layout.proc = find_offset(layout.previous, in_both(is_code));
  const bool fits = has_context(second, layout) && layout.stack_bottom != 0 &&
                    layout.stack_bottom < layout.name && layout.proc != 0 &&
                    in_both(is_name)(layout.name);
  return fits ? std::optional(layout) : std::nullopt;
}

// The runtime may spawn a fiber of its own before it describes the main one, whose stack the
// kernel put above all others.
Object find_main_fiber(const Memory& memory, const Object& first, const FiberLayout& layout) {
  constexpr int kLatestMain = 4;
  Object main = first;
  Object fiber = first;
  for (int count = 0; count < kLatestMain && fiber.type_id() == layout.type_id; ++count) {
    if (fiber[layout.stack_bottom] > main[layout.stack_bottom]) main = fiber;
    fiber = Object(memory, fiber[layout.next]);
  }
  return main;
}

// In a scheduler, the run queue closely follows the thread's main fiber.
uint32_t find_run_queue(const Memory& memory, const Object& scheduler, Address main_fiber) {
  constexpr uint32_t kLatestMain = 8 * kWord;
  const uint32_t main = find_offset(0, [&](uint32_t at) { return scheduler[at] == main_fiber; });
  if (main == 0 || main > kLatestMain) return 0;
  for (const uint32_t offset : {main + kWord, main + 2 * kWord}) {
    const auto queue = memory.try_read<Deque>(scheduler[offset]);
    const bool is_fiber = queue && queue->type_id == memory.try_read<int32_t>(main_fiber);
    if (queue && !is_fiber && queue->is_plausible()) return offset;
  }
  return 0;
}

std::optional<SchedulerLayout> probe_scheduler(const Memory& memory, Address list,
                                               const Layout& layout, Address main_fiber) {
  const Object thread(memory, memory.read<LinkedList>(list).head);
  const uint32_t main = find_offset(0, [&](uint32_t at) { return thread[at] == main_fiber; });
  if (main == 0 || thread.type_id() == layout.fiber.type_id) return std::nullopt;

  SchedulerLayout found{.threads = list, .next_thread = find_next_offset(memory, thread)};
  found.scheduler = find_offset(0, [&](uint32_t offset) {
    const Object scheduler(memory, thread[offset]);
    if (scheduler.type_id() == layout.fiber.type_id || scheduler.type_id() == thread.type_id()) {
      return false;
    }
    found.run_queue = find_run_queue(memory, scheduler, main_fiber);
    return found.run_queue != 0;
  });
  return found.scheduler != 0 ? std::optional(found) : std::nullopt;
}

// The objects that globals point at and that could be lists.
std::vector<Address> find_lists(const Memory& memory, const Module& executable) {
  constexpr uint64_t kMostBytes = 64 << 20;
  constexpr uint64_t kObjectAlignment = 16;
  const auto is_object = [&](Address address) {
    return address && address.value() % kObjectAlignment == 0 &&
           executable.segment_at(address) == nullptr;
  };
  std::vector<Address> lists;
  for (const Module::Segment& segment : executable.segments()) {
    if (!segment.writable) continue;
    const CopiedMemory globals(memory, segment.start - segment.start.value() % kWord,
                               std::min(segment.size, kMostBytes) + kWord);
    for (Address at = globals.start(); const auto global = globals.try_read<Address>(at);
         at = at + kWord) {
      const auto list = is_object(*global) ? memory.try_read<LinkedList>(*global) : std::nullopt;
      if (!list || !is_object(list->head) || !is_object(list->tail)) continue;
      if (memory.try_read<uint32_t>(list->head).value_or(0) != 0) lists.push_back(*global);
    }
  }
  return lists;
}

}  // namespace

std::optional<Layout> probe_layout(const Memory& memory, const Module& executable) {
  const std::vector<Address> lists = find_lists(memory, executable);
  for (const Address list : lists) {
    const Object first(memory, memory.read<LinkedList>(list).head);
    const auto fiber = probe_fiber(memory, executable, first);
    if (!fiber) continue;
    const Object main = find_main_fiber(memory, first, *fiber);
    Layout layout{list, *fiber, main[fiber->proc]};
    for (const Address other : lists) {
      layout.scheduler = probe_scheduler(memory, other, layout, main.address());
      if (layout.scheduler) break;
    }
    return layout;
  }
  return std::nullopt;
}

}  // namespace biopsy::crystal
