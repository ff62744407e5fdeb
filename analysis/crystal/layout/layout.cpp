#include "crystal/layout/layout.h"

#include <fmt/core.h>
#include <linux/io_uring.h>

#include <algorithm>

#include "crystal/values/containers.h"
#include "crystal/values/strings.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {
namespace {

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
  // The name follows the action of a select's timeout, in some releases after the stack's bottom.
  const bool is_between = layout.stack_bottom + kWord == layout.name;
  layout.timeout_action = (is_between ? layout.stack_bottom : layout.name) - kWord;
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

// In a scheduler, the run queue follows its thread, or in old releases its current fiber.
uint32_t find_run_queue(const Memory& memory, const Object& scheduler, Address thread,
                        Address main_fiber, bool knows_its_thread) {
  constexpr uint32_t kLatest = 12 * kWord;
  const uint32_t main = find_offset(0, [&](uint32_t at) { return scheduler[at] == main_fiber; });
  if (main == 0 || main > kLatest) return 0;
  const auto fiber_type = memory.try_read<int32_t>(main_fiber);
  const auto is_thread = [&](uint32_t at) { return scheduler[at] == thread; };
  const auto is_fiber = [&](uint32_t at) {
    return is_pointer(scheduler[at]) && memory.try_read<int32_t>(scheduler[at]) == fiber_type;
  };
  const uint32_t before =
      knows_its_thread ? find_offset(main, is_thread) : find_offset(main, is_fiber);
  if (before == 0 || before > kLatest) return 0;
  const auto queue = memory.try_read<Deque>(scheduler[before + kWord]);
  return queue && queue->type_id != fiber_type && queue->is_plausible() ? before + kWord : 0;
}

std::optional<ThreadLayout> probe_threads(const Memory& memory, Address list, const Layout& layout,
                                          Address main_fiber) {
  constexpr uint32_t kLatestMain = 8 * kWord;
  const Object thread(memory, memory.read<LinkedList>(list).head);
  const uint32_t main = find_offset(0, [&](uint32_t at) { return thread[at] == main_fiber; });
  if (main == 0 || main > kLatestMain || thread.type_id() == layout.fiber.type_id) return {};

  ThreadLayout found{list, thread.type_id(), main, find_next_offset(memory, thread)};
  // Threads got their names when they took the current fiber over from their schedulers.
  if (Object(memory, thread[main + kWord]).type_id() == layout.fiber.type_id) {
    found.next = main + 2 * kWord;
    found.name = main + 4 * kWord;
    if (layout.default_context) return found;
  }
  found.scheduler = find_offset(0, [&](uint32_t offset) {
    const Object scheduler(memory, thread[offset]);
    if (scheduler.type_id() == layout.fiber.type_id || scheduler.type_id() == thread.type_id()) {
      return false;
    }
    found.run_queue =
        find_run_queue(memory, scheduler, thread.address(), main_fiber, found.name != 0);
    return found.run_queue != 0;
  });
  return found.scheduler != 0 ? std::optional(found) : std::nullopt;
}

// A fiber's context is a union, whose tag is the type of the object after it.
void probe_contexts(const Memory& memory, const Object& main_fiber, Layout& layout) {
  const uint32_t offset = layout.fiber.previous + 2 * kWord;
  const Object context(memory, main_fiber[offset]);
  if (offset < layout.fiber.proc && context.has_type() &&
      context.type_id() == main_fiber.number(offset - kWord)) {
    layout.fiber.execution_context = offset;
    layout.default_context = context.address();
  }
}

// The objects that globals point at and that could be lists.
std::vector<Address> find_lists(const Memory& memory, const Module& executable) {
  constexpr uint64_t kMostBytes = 64 << 20;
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

bool is_submission_queue(const Mapping& mapping) {
  return mapping.file_offset == IORING_OFF_SQES && mapping.path.ends_with("[io_uring]");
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
    layout.image_start = executable.segments().front().start;
    layout.image_end = executable.segments().back().start + executable.segments().back().size;
    probe_contexts(memory, main, layout);
    for (const Address other : lists) {
      layout.threads = probe_threads(memory, other, layout, main.address());
      if (layout.threads) break;
    }
    return layout;
  }
  return std::nullopt;
}

Layout require_layout(const Target& target, const Modules& modules) {
  const Module* executable = modules.executable();
  auto layout =
      executable != nullptr ? probe_layout(CachedMemory(target), *executable) : std::nullopt;
  if (!layout) {
    throw Error(fmt::format("no list of fibers was found in {}.", target.name()),
                "If it has only just started, try again. Otherwise its memory is damaged, or this "
                "release of Crystal is not supported.");
  }
  std::ranges::copy_if(modules.mappings(), std::back_inserter(layout->submission_queues),
                       is_submission_queue);
  return *layout;
}

}  // namespace biopsy::crystal
