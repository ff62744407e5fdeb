#include "ruby/fibers/lock_owners.h"

#include <algorithm>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostVariables = 64;  // of a frame
constexpr uint64_t kWordsAfterVariables = 3;

// A frame's variables end just before its environment, on the stack or in the heap.
bool has_descriptor(const Objects& objects, const SampledFiber& fiber, int descriptor) {
  const auto is_it = [&](Address value) {
    try {
      return objects.descriptor(value) == descriptor;
    } catch (const Error&) {
      return false;
    }
  };
  for (size_t index = 0; index < fiber.frames.size(); ++index) {
    const SampledFrame& frame = fiber.frames[index];
    const Address start =
        index + 1 < fiber.frames.size() ? fiber.frames[index + 1].stack_top : Address();
    const bool is_on_stack = start <= frame.environment && frame.environment < frame.stack_top;
    const uint64_t words = start && is_on_stack ? (frame.environment - start) / 8 : 16;
    for (uint64_t word = kWordsAfterVariables; word <= std::min(words, kMostVariables); ++word) {
      const auto value = objects.memory().try_read<Address>(frame.environment - word * 8);
      if (value && is_it(*value)) return true;
    }
  }
  return false;
}

// Each thread in an autoload has a record on its machine stack: its Thread, and then a node of a
// list that links it with the others in the same autoload. Gives the innermost such node.
Address autoload_node(const Objects& objects, const SampledThread& thread) {
  const Memory& memory = objects.memory();
  const CopiedMemory stack = copy_machine_stack(memory, objects.layout(), thread);
  if (!thread.native) return {};
  for (Address at = thread.native->registers.stack_pointer(); at < stack.end(); at = at + 8) {
    if (stack.try_read<Address>(at) != thread.object) continue;
    const Address node = at + 8;
    const Address next = stack.try_read<Address>(node).value_or(node);
    if (next != node && memory.try_read<Address>(next + 8) == node) return node;
  }
  return {};
}

}  // namespace

const SampledFiber* fiber_with_descriptor(const Objects& objects,
                                          const std::vector<SampledFiber>& fibers, int descriptor) {
  const SampledFiber* found = nullptr;
  for (const SampledFiber& fiber : fibers) {
    if (!has_descriptor(objects, fiber, descriptor)) continue;
    if (found != nullptr) return nullptr;
    found = &fiber;
  }
  return found;
}

// Waiters join the list at its tail. The owner is its head: the one that does not sleep on it.
const SampledThread* autoloading_thread(const Objects& objects,
                                        const std::vector<SampledThread>& threads,
                                        const SampledThread& waiter) {
  const Address own = autoload_node(objects, waiter);
  Address node = own;
  for (size_t step = 0; own && step < threads.size(); ++step) {
    node = objects.pointer(node, 8);
    const auto member =
        std::ranges::find(threads, objects.pointer(node - 8, 0), &SampledThread::object);
    if (node == own || member == threads.end()) break;
    const bool sleeps = member->status == ThreadStatus::kStoppedForever && !member->awaited_mutex;
    if (!sleeps || autoload_node(objects, *member) != node) return &*member;
  }
  return nullptr;
}

}  // namespace biopsy::ruby
