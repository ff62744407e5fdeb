#include "attach/stack_sampling/copy_stack.h"

#include "attach/procfs/proc.h"

namespace biopsy::sampling {

// In growing steps: most stacks are shallow, and the next mapping may follow with no gap.
void copy_stack(int pid, Address start, std::vector<std::byte>& into) {
  constexpr size_t kFirstStep = 16 << 10;
  constexpr size_t kMostBytes = 1 << 20;
  into.clear();
  for (size_t size = kFirstStep; size <= kMostBytes; size *= 4) {
    const size_t have = into.size();
    into.resize(size);
    into.resize(have + proc::read_memory(pid, start + have, std::span(into).subspan(have)));
    if (into.size() < size) return;
  }
}

}  // namespace biopsy::sampling
