#include <algorithm>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/hooks.h"
#include "attach/arch/x86_64/allocation_hooks/function_code.h"
#include "attach/arch/x86_64/allocation_hooks/hook_code.h"

namespace biopsy::agent {
namespace {

using namespace std::string_literals;

constexpr std::string_view kTrampoline = "\xff\xd0\xff\xe3";  // call rax; jmp rbx
constexpr size_t kCallBytes = 2;

// As instructions number them.
enum Register : uint8_t { kRbx = 3, kRbp = 5, kRsi = 6, kRdi = 7 };

struct HookFrame {
  uint32_t bytes = 32;  // with the return address
  std::vector<std::pair<uint8_t, uint32_t>> saved{{kRbx, 16}, {kRbp, 24}};  // and how far down
  std::optional<uint32_t> frame_pointer;                                    // likewise
  uint8_t keeps_size = kRbp;
  Address trampoline;
};

// Nothing unless it saves two registers that a hook can use: one for the size, and rbx for the way
// back.
std::optional<HookFrame> frame_like(const FrameShape& shape, Address trampoline) {
  constexpr std::pair<size_t, uint8_t> kCalleeSaved[] = {{3, kRbx}, {6, kRbp}, {12, 12},
                                                         {13, 13},  {14, 14},  {15, 15}};
  HookFrame frame{.bytes = shape.to_caller, .saved = {}, .keeps_size = 0, .trampoline = trampoline};
  const bool has_frame_pointer = shape.kind == FrameShape::Kind::kFromFramePointer;
  if (has_frame_pointer) frame.frame_pointer = shape.to_caller;
  for (const auto& [column, number] : kCalleeSaved) {
    const uint32_t depth = shape.saved[column];
    if (depth == 0) continue;
    if (has_frame_pointer) frame.bytes = std::max(frame.bytes, (depth + 15) / 16 * 16);
    if (depth > frame.bytes) return std::nullopt;
    frame.saved.emplace_back(number, depth);
    if (number != kRbx && !(number == kRbp && has_frame_pointer)) frame.keeps_size = number;
  }
  const bool usable = frame.keeps_size != 0 && frame.saved.front().first == kRbx &&
                      frame.bytes % 16 == 0 && frame.bytes <= 512 &&
                      (!has_frame_pointer || shape.saved[6] != 0);
  return usable ? std::optional(frame) : std::nullopt;
}

// An instruction between a register and [rsp + offset].
std::string on_stack(uint8_t opcode, uint8_t number, uint32_t offset) {
  return std::string{static_cast<char>(0x48 | (number >> 3) << 2), static_cast<char>(opcode),
                     static_cast<char>(0x84 | (number & 7) << 3), '\x24'} +
         bytes_of(offset);
}

std::string move(uint8_t to, uint8_t from) {
  return {static_cast<char>(0x48 | (from >> 3) << 2 | to >> 3), '\x89',
          static_cast<char>(0xc0 | (from & 7) << 3 | (to & 7))};
}

}  // namespace

std::optional<Trampoline> find_trampoline(const Memory& memory, std::span<const Address> entries,
                                          Unwinder& unwinder) {
  for (const Address entry : entries) {
    for (const Address gap : FunctionCode(memory, entry).gaps_for(kTrampoline)) {
      const FrameShape shape = unwinder.shape_at(gap + (kCallBytes - 1));
      if (frame_like(shape, gap)) return Trampoline{gap, kTrampoline, gap + kCallBytes, shape};
    }
  }
  return std::nullopt;
}

void append_collector_hook(std::string& code, const std::optional<Trampoline>& trampoline,
                           size_t real, Address shortcut, size_t size_argument) {
  const HookFrame frame =
      (trampoline ? frame_like(trampoline->shape, trampoline->address) : std::nullopt)
          .value_or(HookFrame());
  constexpr uint8_t kStore = 0x89;
  constexpr uint8_t kLoad = 0x8b;
  constexpr uint8_t kLoadAddress = 0x8d;
  static_assert(offsetof(AgentState, shared) == 0 && offsetof(Shared, mode) == 0);
  const uint32_t room = frame.bytes - sizeof(uint64_t);

  refer(code, "\x48\x8b\x05", kCodeBytes);  // mov rax, [state]
  code += "\x48\x85\xc0";                   // test rax, rax
  refer(code, "\x0f\x84", real);            // jz
  code += "\x83\x38\x00"s;                  // cmp dword [rax], inert
  refer(code, "\x0f\x84", real);            // je

  code += "\x48\x81\xec" + bytes_of(room);  // sub rsp
  for (const auto& [number, depth] : frame.saved) {
    code += on_stack(kStore, number, frame.bytes - depth);
  }
  if (frame.frame_pointer) code += on_stack(kLoadAddress, kRbp, frame.bytes - *frame.frame_pointer);
  code += move(frame.keeps_size, size_argument == 0 ? kRdi : kRsi);
  if (shortcut) {
    code += "\x48\xb8" + bytes_of(shortcut);  // mov rax
  } else {
    refer(code, "\x48\x8d\x05", real);  // lea rax
  }
  if (frame.trampoline) {
    const std::string jump = far_jump(frame.trampoline);
    code += "\x48\x8d\x1d" + bytes_of(static_cast<int32_t>(jump.size())) + jump;  // lea rbx
  } else {
    code += kTrampoline.substr(0, kCallBytes);
  }

  code += "\x48\x89\xc7" + move(kRsi, frame.keeps_size);  // mov rdi, rax
  for (const auto& [number, depth] : frame.saved) {
    const bool is_used =
        number == kRbx || number == frame.keeps_size || (number == kRbp && frame.frame_pointer);
    if (is_used) code += on_stack(kLoad, number, frame.bytes - depth);
  }
  code += "\x48\x81\xc4" + bytes_of(room);  // add rsp
  code += "\x48\x89\xe2\x48\x89\xe9";       // mov rdx, rsp; mov rcx, rbp
  refer(code, "\x4c\x8d\x05", kCodeBytes);  // lea r8, [state]
  refer(code, "\xe9", 0);                   // jmp allocated
}

}  // namespace biopsy::agent
