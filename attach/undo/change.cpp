#include "attach/undo/change.h"

#include <algorithm>

namespace biopsy {
namespace {

// Far more than any signal handler uses.
constexpr size_t kSearchedStackBytes = 64 << 10;

bool holds(const Memory& memory, Address address, std::string_view bytes) {
  std::string present(bytes.size(), '\0');
  return memory.read_some(address, std::as_writable_bytes(std::span(present))) == bytes.size() &&
         present == bytes;
}

// A thread that is in a signal handler, as while the collector stops the world, has its real
// program counter on its stack.
bool is_any_thread_midway(const std::vector<Change>& changes, const std::vector<Thread>& threads,
                          const Memory& memory) {
  std::vector<Change> code;
  std::ranges::copy_if(changes, std::back_inserter(code), &Change::replaces_instructions);
  if (code.empty()) return false;
  const auto is_midway = [&](Address at) {
    return std::ranges::any_of(code, [&](const Change& change) {
      return at > change.address && at < change.address + change.wanted.size();
    });
  };
  std::vector<Address> stack(kSearchedStackBytes / sizeof(Address));
  return std::ranges::any_of(threads, [&](const Thread& thread) {
    const size_t bytes = memory.read_some(thread.registers.stack_pointer(),
                                          std::as_writable_bytes(std::span(stack)));
    return is_midway(thread.registers.program_counter()) ||
           std::ranges::any_of(std::span(stack).first(bytes / sizeof(Address)), is_midway);
  });
}

}  // namespace

bool apply_changes(const std::vector<Change>& changes, const std::vector<Thread>& threads,
                   const Memory& memory, const WriteMemory& write) {
  for (const Change& change : changes) {
    if (!holds(memory, change.address, change.found)) return false;
  }
  if (is_any_thread_midway(changes, threads, memory)) return false;
  for (const Change& change : changes) write(change.address, change.wanted);
  return true;
}

void undo_changes(const std::vector<Change>& changes, const Memory& memory,
                  const WriteMemory& write) {
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (holds(memory, change->address, change->wanted)) write(change->address, change->original);
  }
}

}  // namespace biopsy
