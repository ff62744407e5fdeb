// A hook has to call the allocator and see its result, so it has a frame; and the allocator may run
// a finalizer that raises. The target's unwinder knows nothing of our pages and would end the
// process there. So the call is made from a trampoline: four bytes of dead padding inside one of
// the allocators, with the hook's frame laid out just as the unwind table describes that place.

#include "attach/allocation_hooks/image.h"

#include <algorithm>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/x86_64/allocation_hooks/function_code.h"
#include "attach/arch/x86_64/allocation_hooks/hook_code.h"
#include "target/unwind/unwinder.h"

extern "C" const char biopsy_agent_start[], biopsy_agent_end[];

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
                      (!has_frame_pointer || shape.saved_frame_pointer() != 0);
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

// `allocator` is the offset of code that does the real work. If all it does is jump to `shortcut`,
// that is called instead.
void append_hook(std::string& code, const HookFrame& frame, size_t allocator, Address shortcut,
                 uint8_t size) {
  constexpr uint8_t kStore = 0x89;
  constexpr uint8_t kLoad = 0x8b;
  constexpr uint8_t kLoadAddress = 0x8d;
  static_assert(offsetof(AgentState, shared) == 0 && offsetof(Shared, mode) == 0);
  const uint32_t room = frame.bytes - sizeof(uint64_t);

  refer(code, "\x48\x8b\x05", kCodeBytes);  // mov rax, [state]
  code += "\x48\x85\xc0";                   // test rax, rax
  refer(code, "\x0f\x84", allocator);       // jz
  code += "\x83\x38\x00"s;                  // cmp dword [rax], inert
  refer(code, "\x0f\x84", allocator);       // je

  code += "\x48\x81\xec" + bytes_of(room);  // sub rsp
  for (const auto& [number, depth] : frame.saved) {
    code += on_stack(kStore, number, frame.bytes - depth);
  }
  if (frame.frame_pointer) code += on_stack(kLoadAddress, kRbp, frame.bytes - *frame.frame_pointer);
  code += move(frame.keeps_size, size);
  if (shortcut) {
    code += "\x48\xb8" + bytes_of(shortcut);  // mov rax
  } else {
    refer(code, "\x48\x8d\x05", allocator);  // lea rax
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

// Where calls through the slot end up. One that is not bound yet leads back into its own file, to
// code that would bind it over our hook.
Address destination_of(const AllocationHooks::Allocator& allocator, const Memory& memory,
                       const std::vector<Mapping>& mappings) {
  const auto bound = memory.read<Address>(allocator.import_slot);
  const Mapping* slot = find_mapping(mappings, allocator.import_slot);
  const Mapping* code = find_mapping(mappings, bound);
  const bool is_bound = slot != nullptr && code != nullptr && code->executable &&
                        code->inode != slot->inode && !replaced_by_hook_at(memory, bound);
  return is_bound ? bound : allocator.entry;
}

Change change_of_slot(const Memory& memory, Address slot, Address destination) {
  const auto found = memory.read<Address>(slot);
  return {slot,
          bytes_of(found),
          {},
          bytes_of(replaced_by_hook_at(memory, found) ? destination : found)};
}

HookFrame choose_frame(const std::vector<FunctionCode>& functions, Unwinder& unwinder) {
  for (const FunctionCode& function : functions) {
    for (const Address gap : function.gaps_for(kTrampoline)) {
      if (const auto frame = frame_like(unwinder.shape_at(gap + (kCallBytes - 1)), gap)) {
        return *frame;
      }
    }
  }
  return {};
}

}  // namespace

Image build_image(const AllocationHooks::Plan& plan, const Memory& memory,
                  const std::vector<Mapping>& mappings, Unwinder& unwinder) {
  Image image{.code = std::string(biopsy_agent_start, biopsy_agent_end)};
  std::vector<FunctionCode> functions;
  for (const AllocationHooks::Allocator& allocator : plan.allocators) {
    require_loaded_code(mappings, allocator.entry);
    functions.emplace_back(memory, allocator.entry,
                           change_of_entry(memory, allocator.entry).original);
    std::ranges::copy(functions.back().return_addresses(), std::back_inserter(image.inner_calls));
  }
  const HookFrame frame = choose_frame(functions, unwinder);
  if (frame.trampoline) {  // it stays, since a thread may yet return there
    image.trampoline = {frame.trampoline, memory.read_bytes(frame.trampoline, kTrampoline.size()),
                        std::string(kTrampoline), std::string(kTrampoline)};
    image.inner_calls.push_back(frame.trampoline + kCallBytes);
  }

  for (size_t i = 0; i < functions.size(); ++i) {
    const AllocationHooks::Allocator& allocator = plan.allocators[i];
    const size_t real_work = image.code.size();
    Change change;
    std::string replaced;
    Address destination;
    if (allocator.import_slot) {
      destination = destination_of(allocator, memory, mappings);
      change = change_of_slot(memory, allocator.import_slot, destination);
      image.code += far_jump(destination);
    } else {
      change = change_of_entry(memory, allocator.entry);
      replaced = change.original;
      image.code += functions[i].moved_entry();
      image.near = allocator.entry;
    }
    start_hook(image, change, replaced);
    append_hook(image.code, frame, real_work, destination,
                allocator.size_argument == 0 ? kRdi : kRsi);
  }
  if (image.code.size() > kCodeBytes) throw std::logic_error("the agent outgrew its pages");
  return image;
}

}  // namespace biopsy::agent
