#include "ruby/allocations/sampled_stacks.h"

#include <algorithm>
#include <cstring>

#include "ruby/cpu_time/thread_watcher.h"

namespace biopsy::ruby {

// Ruby keeps each thread's context in a thread-local variable, and before 3.0 its thread under a
// pthread key. Either lies at the same distance from every thread's pointer.
std::optional<InterpreterLayout> find_interpreter_layout(Target& target, const VmRoots& roots) {
  constexpr int32_t kFarthestVariable = 32 << 10;
  constexpr int32_t kFarthestKey = 2048;
  constexpr int kMostTries = 20;  // it may be switching fibers
  const Layout& at = roots.layout;
  const Objects objects(target, at);
  const Address thread = objects.pointer(roots.vm, at.vm_main_thread);
  const Address record = pthread_of(objects, thread);
  Address pointer = record;
  const bool is_above_record = architecture_of(target.processor()).most_record_bytes > 0;
  if (is_above_record) {
    target.while_stopped([&](const std::vector<Thread>& threads) {
      for (const Thread& each : threads) {
        if (each.registers.has_pthread(record)) pointer = each.registers.thread_pointer();
      }
    });
  }
  const auto word_at = [&](int32_t offset) {
    return target.try_read<Address>(pointer + static_cast<uint64_t>(int64_t{offset}));
  };
  InterpreterLayout layout{.stack_in_context = at.context_stack,
                           .words_in_context = at.context_stack_words,
                           .frame_in_context = at.context_frame,
                           .top_in_frame = at.frame_sp};
  int32_t& offset = layout.thread_local_word;
  if (at.vm_ractors == kAbsent) {
    layout.context_in_thread = at.thread_context;
    const auto start = static_cast<int32_t>(record - pointer);
    for (offset = start + 8; offset < start + kFarthestKey; offset += 8) {
      if (word_at(offset) == thread) return layout;
    }
    return std::nullopt;
  }
  for (int tries = 0; tries < kMostTries; ++tries) {
    const int32_t step = is_above_record ? 8 : -8;
    for (offset = step; std::abs(offset) < kFarthestVariable; offset += step) {
      const std::optional<Address> word = word_at(offset);
      if (!word) break;
      if (*word && *word == objects.pointer(thread, at.thread_context)) return layout;
    }
  }
  return std::nullopt;
}

SampledStacks::SampledStacks(const Target& target, const Interpreter& ruby, const VmRoots& roots,
                             Profile& profile)
    : target_(target),
      at_(roots.layout),
      reader_(*this, ruby, roots, find_collector(target, ruby, roots).count, profile) {
  reader_.expect_compiled_code();  // the thread copied it itself, so no frame is left over
}

std::optional<StackId> SampledStacks::read(const AllocationHooks::InterpreterStack& stack) try {
  constexpr size_t kMostTrails = 1024;
  if (!stack.start) return std::nullopt;
  if (trails_.size() > kMostTrails) trails_.clear();
  stack_ = stack;
  const auto reading = reader_.read(stack.context, {}, trails_[stack.context]);
  return reading ? std::optional(reading->stack) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // it has exited
}

size_t SampledStacks::read_some(Address address, std::span<std::byte> into) const {
  const auto lay = [&](Address start, std::span<const std::byte> bytes) {
    const Address from = std::max(start, address);
    const Address to = std::min(start + bytes.size(), address + into.size());
    if (from < to) std::memcpy(&into[from - address], &bytes[from - start], to - from);
  };
  const Address frame = stack_.start + stack_.bytes - stack_.frames.size();
  const bool is_context = address - stack_.context <= static_cast<uint64_t>(at_.context_frame);
  if (!is_context && address - stack_.start >= stack_.bytes) {
    return target_.read_some(address, into);
  }
  std::ranges::fill(into, std::byte());
  lay(stack_.start, stack_.values);
  lay(frame, stack_.frames);
  const std::pair<int32_t, uint64_t> fields[] = {{at_.context_stack, stack_.start.value()},
                                                 {at_.context_stack_words, stack_.bytes / 8},
                                                 {at_.context_frame, frame.value()}};
  for (const auto& [offset, word] : fields) {
    lay(stack_.context + offset, std::as_bytes(std::span(&word, 1)));
  }
  return into.size();
}

}  // namespace biopsy::ruby
