#include "attach/allocation_hooks/stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "attach/arch/machine.h"
#include "base/numbers.h"

namespace biopsy::agent {
namespace {

Step step_of(const FrameShape& shape) {
  using Kind = FrameShape::Kind;
  if (shape.kind == Kind::kOutermost) return {Step::Kind::kOutermost};
  const Architecture& machine = architecture_of(kOwnProcessor);
  const uint32_t frame_pointer = shape.saved[machine.frame_pointer];
  const uint32_t return_address = shape.saved[machine.program_counter];
  if (shape.kind == Kind::kOther || shape.to_caller % 8 != 0 || return_address == 0 ||
      std::max({shape.to_caller / 8, frame_pointer, return_address}) > UINT16_MAX) {
    return {};
  }
  return {shape.kind == Kind::kFromStackPointer ? Step::Kind::kFromStackPointer
                                                : Step::Kind::kFromFramePointer,
          static_cast<uint16_t>(shape.to_caller / 8), static_cast<uint16_t>(frame_pointer),
          static_cast<uint16_t>(return_address)};
}

}  // namespace

const Backtrace& Stacks::read(const SampleRecord& record, std::span<const uint64_t> addresses,
                              std::span<const std::byte> stack) {
  trace_.instructions.clear();
  trace_.error.clear();
  for (const uint64_t address : addresses) trace_.instructions.emplace_back(address - 1);
  if (record.rest.return_address == 0) return trace_;
  if (addresses.size() >= kMostFrames) {
    trace_.error = "the stack is deeper than " + format_count(kMostFrames, "frame");
    return trace_;
  }
  try {
    finish(record.rest, stack.first(std::min<size_t>(record.stack_bytes, stack.size())));
  } catch (const Error&) {
    trace_.error = "the process ended before its unwind tables were read";
  }
  return trace_;
}

// The agent is taught only steps that have worked on a real stack. A fiber's first frame returns to
// a null address.
void Stacks::finish(Cursor cursor, std::span<const std::byte> stack) {
  const CopiedMemory copy(Address(cursor.stack_pointer),
                          {reinterpret_cast<const char*>(stack.data()), stack.size()});
  bool is_copied = true;
  const auto read_word = [&](uint64_t address) {
    const auto word = copy.try_read<uint64_t>(Address(address));
    is_copied = is_copied && word.has_value();
    return word.value_or(0);
  };
  while (cursor.return_address != 0) {
    const Address instruction(cursor.return_address - 1);
    const Step step = ends_stack_(instruction) ? Step{Step::Kind::kOutermost}
                                               : step_of(unwinder_.shape_at(instruction));
    Cursor caller = cursor;
    if (step.kind == Step::Kind::kOutermost) {
      caller.return_address = 0;
    } else if (!caller.advance(step, read_word) || !is_copied) {
      break;
    }
    trace_.instructions.push_back(instruction);
    teach(cursor.return_address, step);
    cursor = caller;
  }
  if (cursor.return_address == 0) return;

  // A signal's frame, say. The unwinder goes on if it can, and says why not.
  const Registers registers = machine::registers_of_frame(
      cursor.return_address, cursor.stack_pointer, cursor.frame_pointer);
  const Backtrace rest = unwinder_.unwind({registers, true}, copy, Address(UINT64_MAX));
  std::ranges::copy(rest.instructions, std::back_inserter(trace_.instructions));
  trace_.error = rest.error;
}

void Stacks::teach(uint64_t return_address, Step step) {
  Shared::Lesson* lesson = shared_.lesson_for(return_address);
  if (lesson == nullptr || load(lesson->return_address) != 0) return;
  const auto call = code_.try_read<uint64_t>(Address(return_address) - sizeof(uint64_t));
  if (!call && step.kind != Step::Kind::kOutermost) return;
  store(lesson->call, call.value_or(0));
  store(lesson->step, std::bit_cast<uint64_t>(step));
  store(lesson->return_address, return_address);
}

}  // namespace biopsy::agent
