#include "attach/arch/hooks.h"

#include <algorithm>
#include <set>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/aarch64/assembler.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::agent {
namespace {

using namespace aarch64;

constexpr std::string_view kTrampoline = "\x60\x02\x5f\xd6";  // ret x19

// x19 has the way back, and x20 the size.
bool can_be_imitated(const FrameShape& shape) {
  constexpr uint32_t kLargest = 512;
  return shape.kind == FrameShape::Kind::kFromStackPointer && !shape.saves_vectors &&
         shape.to_caller % 16 == 0 && std::ranges::max(shape.saved) <= shape.to_caller &&
         shape.to_caller <= kLargest && shape.saved[kX19] != 0 && shape.saved[kX20] != 0 &&
         shape.saved[kLr] != 0;
}

FrameShape smallest_frame() {
  FrameShape shape{.to_caller = 32};
  shape.saved[kX19] = 32;
  shape.saved[kX20] = 24;
  shape.saved[kLr] = 16;
  return shape;
}

// The agent takes a frame pointer and a return address at the top of the caller's stack.
void push_frame_record(Assembler& out, uint32_t room) {
  out.add(kSp, kSp, -static_cast<int32_t>(room + 16));
  out.store(kFp, kSp, room);
  out.store(kLr, kSp, room + 8);
}

void pop_frame_record(Assembler& out, uint32_t room) {
  out.load(kLr, kSp, room + 8);
  out.add(kSp, kSp, static_cast<int32_t>(room + 16));
}

}  // namespace

// The padding is a nop after a jump, which no branch leads to. Unwinders look up the instruction
// before a return address, so that jump's frame counts.
std::optional<Trampoline> find_trampoline(const Memory& memory, std::span<const Address> entries,
                                          Unwinder& unwinder) {
  constexpr size_t kSearched = 16 << 10, kLongestFunction = 8 << 10;
  for (const Address entry : entries) {
    const CopiedMemory copy(memory, entry, kSearched + kLongestFunction);
    const std::string_view code = copy.bytes();
    std::set<uint64_t> destinations;
    bool signs = false;
    for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
      destinations.insert(Instruction::at(code, at).destination(at).value_or(0));
      signs = signs || Instruction::at(code, at).word == kSignReturn;
    }
    for (size_t at = kInstructionBytes; at < std::min(kSearched, code.size());
         at += kInstructionBytes) {
      const bool is_free =
          Instruction::at(code, at).word == kNop || code.substr(at).starts_with(kTrampoline);
      if (!is_free || !Instruction::at(code, at - kInstructionBytes).is_jump() ||
          destinations.contains(at)) {
        continue;
      }
      const bool is_between_functions =
          unwinder.shape_at(entry + at).kind == FrameShape::Kind::kOther;
      if (!is_between_functions && !destinations.contains(at + kInstructionBytes)) continue;
      const FrameShape shape = unwinder.shape_at(entry + at - 1);
      if (can_be_imitated(shape))
        return Trampoline{entry + at, kTrampoline, entry + at, shape, signs};
    }
  }
  return std::nullopt;
}

void append_collector_hook(std::string& code, const std::optional<Trampoline>& trampoline,
                           size_t real, Address shortcut, size_t size_argument) {
  static_assert(offsetof(AgentState, shared) == 0 && offsetof(Shared, mode) == 0);
  const FrameShape frame = trampoline ? trampoline->shape : smallest_frame();
  const bool signs = trampoline && trampoline->signs_return;
  const auto bytes = static_cast<int32_t>(frame.to_caller);
  Assembler out(code);
  out.load_from_place(kScratch, kCodeBytes);
  out.jump_if_zero(kScratch, real);
  out.load_half(kScratch, kScratch);
  out.jump_if_zero(kScratch, real);

  if (signs) out.put(kSignReturn);
  out.add(kSp, kSp, -bytes);
  for (uint32_t number = 0; number <= kLr; ++number) {
    if (frame.saved[number] != 0) out.store(number, kSp, bytes - frame.saved[number]);
  }
  out.move(kX20, size_argument);
  shortcut ? out.set(kScratch, shortcut.value()) : out.set_to_place(kScratch, real);
  if (trampoline) {
    out.set(kLr, trampoline->address.value());
    out.set_to_place(kX19, out.here() + 2 * kInstructionBytes);
    out.jump_through(kScratch);
  } else {
    out.call_through(kScratch);
  }
  out.move(kX1, kX20);
  for (const uint32_t number : {kX19, kX20, kLr})
    out.load(number, kSp, bytes - frame.saved[number]);
  out.add(kSp, kSp, bytes);
  if (signs) out.put(kCheckReturn);

  push_frame_record(out, 0);
  out.add(2, kSp, 8);
  out.move(3, kFp);
  out.set_to_place(4, kCodeBytes);
  out.call(0);  // allocated
  pop_frame_record(out, 0);
  out.put(kReturn);
}

void append_native_hook(std::string& code, NativeCall call, size_t real, size_t tried) {
  constexpr uint32_t kArguments = 6, kRoom = 8 * kArguments;
  static_assert(offsetof(AgentState, shared) == 0 && sizeof call == sizeof(uint32_t));
  Assembler out(code);
  out.load_from_place(kScratch, kCodeBytes);
  out.jump_if_zero(kScratch, real);

  push_frame_record(out, kRoom);
  for (uint32_t number = 0; number < kArguments; ++number) out.store(number, kSp, 8 * number);
  out.add(kX0, kSp, 0);
  out.set_to_place(kX1, kCodeBytes);
  out.set(2, word_of(bytes_of(call)));
  out.set_to_place(3, tried);
  out.call(0);  // intercepted
  if (tried != real) out.jump_if_zero(kX0, out.here() + 4 * kInstructionBytes);
  pop_frame_record(out, kRoom);
  out.put(kReturn);
  if (tried == real) return;
  for (uint32_t number = 0; number < 3; ++number) out.load(number, kSp, 8 * number);
  pop_frame_record(out, kRoom);
  out.jump(real);
}

}  // namespace biopsy::agent
