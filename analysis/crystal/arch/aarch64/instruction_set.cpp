#include "crystal/arch/aarch64/addresses.h"
#include "crystal/types/code/known_values.h"

namespace biopsy::crystal::code {
namespace {

using Word = biopsy::aarch64::Instruction;
using biopsy::aarch64::kInstructionBytes;
using Kind = Instruction::Kind;
using Visit = InstructionSet::Visit;

constexpr Register kX0 = 0, kFp = 29, kSp = 31;

// x0 to x18, x30, and the vector registers but for v8 to v15.
constexpr uint64_t kCallerSaved = 0xffff00ff4007ffff;

Operand constant(uint64_t value) {
  return {.kind = Operand::Kind::kConstant, .value = value};
}

Operand in_register(Register number, uint8_t bytes) {
  return {.kind = Operand::Kind::kRegister, .base = number, .bytes = bytes};
}

// Where 31 is not the stack pointer.
Operand register_or_zero(Register number, uint8_t bytes) {
  return number == kSp ? constant(0) : in_register(number, bytes);
}

void decode_branch(Word word, uint64_t address, Instruction& out) {
  using Condition = Instruction::Condition;
  const auto destination = word.destination(address);
  out.to = destination ? constant(*destination) : in_register(word.base(), 8);
  if (word.is_call() || word.is_indirect_call()) {
    out.kind = Kind::kCall;
    out.written = kCallerSaved;
  } else if (word.is_branch()) {
    out.kind = Kind::kBranch;
  } else if (word.is_jump() || word.goes_through_register()) {
    out.kind = word.is_return() ? Kind::kReturn : Kind::kJump;
  } else {
    out.to = {};
    if (word.is(0xfff00000, 0xd5300000)) out.written = bit_of(word.target());  // mrs
  }
  if (!word.is_branch_on_flags()) return;
  const uint32_t condition = word.bits(0, 4);
  out.condition = condition == 0   ? Condition::kEqual
                  : condition == 1 ? Condition::kUnequal
                  : condition == 8 ? Condition::kAbove
                                   : Condition::kOther;
}

// Any that computes a general register.
void decode_computation(Word word, uint64_t address, Instruction& out) {
  const uint8_t bytes = word.is_wide() ? 8 : 4;
  const bool is_sum = word.constant_added() || word.is(0x1f000000, 0x0b000000);
  out.writes_flags = is_sum ? word.bits(29, 1) != 0
                            : word.is(0x7f800000, 0x72000000) || word.is(0x7f000000, 0x6a000000) ||
                                  word.is(0x3fe00000, 0x3a400000);
  if (word.is(0x3fe00000, 0x3a400000)) return;  // ccmp
  const bool is_discarded = word.target() == kSp && (out.writes_flags || !is_sum);
  if (!is_discarded) {
    out.to = out.left = in_register(word.target(), bytes);
    out.written = bit_of(word.target());
  }
  const auto set = [&](Kind kind, const Operand& from) {
    std::tie(out.kind, out.from) = std::pair(kind, from);
  };
  if (const auto made = word.address_made(address)) {
    out.to.bytes = 8;
    set(Kind::kMove, constant(*made));
  } else if (const auto added = word.constant_added()) {
    out.left = in_register(word.base(), bytes);
    if (is_discarded) out.to = out.left;
    set(is_discarded ? Kind::kCompare : Kind::kAdd, constant(is_discarded ? -*added : *added));
  } else if (word.is(0x1f800000, 0x12800000)) {  // movn, movz, movk
    const uint64_t value = uint64_t{word.bits(5, 16)} << 16 * word.bits(21, 2);
    set(Kind::kMove, constant(word.bits(29, 2) == 0 ? ~value : value));
    if (word.bits(29, 2) != 3) return;
    set(Kind::kInsert, constant(word.bits(5, 16)));
    out.shift = 16 * word.bits(21, 2);
  } else if (word.is(0x7fe0ffe0, 0x2a0003e0)) {  // mov
    set(Kind::kMove, register_or_zero(word.second(), bytes));
  } else if (word.is(0x7fe00000, 0x0b000000)) {  // add, perhaps shifted left
    out.left = register_or_zero(word.base(), bytes);
    out.shift = word.bits(10, 6);
    set(Kind::kAdd, register_or_zero(word.second(), bytes));
  }
}

void decode_access(Word word, uint64_t address, Instruction& out) {
  const bool is_vector = word.bits(26, 1) != 0;
  const Register first = is_vector ? kFirstVector : 0;
  const uint32_t size = word.bits(30, 2);
  Operand memory{.kind = Operand::Kind::kMemory, .base = word.base()};
  bool loads = word.bits(22, 1) != 0;
  uint32_t mode = 0;  // 1 moves the base afterwards, and 3 before
  if (word.loads_literal()) {
    loads = true;
    memory.base = kNoRegister;
    memory.bytes = 4 << size % 3;
    memory.value = address + word.signed_bits(5, 19) * kInstructionBytes;
  } else if (word.is(0x3a000000, 0x28000000)) {  // a pair
    mode = word.bits(23, 2);
    memory.bytes = 4 << (is_vector ? size : size / 2);
    memory.value = word.signed_bits(15, 7) * memory.bytes;
    out.second = first + word.bits(10, 5);
  } else if (word.is(0x3b000000, 0x39000000) || word.is(0x3b200000, 0x38000000) ||
             word.is(0x3b200c00, 0x38200800)) {
    const bool is_scaled = word.bits(24, 1) != 0;
    loads = loads || (!is_vector && word.bits(23, 1) != 0);
    memory.bytes = is_vector && word.bits(23, 1) != 0 ? 16 : 1 << size;
    memory.value = is_scaled ? int64_t{word.bits(10, 12)} * memory.bytes : word.signed_bits(12, 9);
    if (!is_scaled) mode = word.bits(10, 2);
    if (!is_scaled && word.bits(21, 1) != 0) memory.index = word.second();
  } else {  // atomic, or of several vector registers
    out.written = (bit_of(first + word.target()) | bit_of(word.second())) & ~bit_of(kSp);
    return;
  }
  if (mode == 1) memory.value = 0;
  const Operand held = is_vector ? in_register(first + word.target(), memory.bytes)
                                 : register_or_zero(word.target(), memory.bytes);
  if (!is_vector && out.second == kSp) out.second = kNoRegister;
  out.kind = Kind::kMove;
  out.to = loads ? held : memory;
  out.from = loads ? memory : held;
  out.writes_memory = !loads;
  if (loads) out.written = bit_of(held.base) | bit_of(out.second);
  if (mode % 2 == 1) out.written |= bit_of(word.base());
  if (held.is_constant()) out.second = kNoRegister;
}

std::optional<Instruction> decode_at(const Image& image, uint64_t address) {
  const auto bits = image.read<uint32_t>(address);
  if (!bits) return std::nullopt;
  const Word word{*bits};
  Instruction out{.next = address + kInstructionBytes};
  if (word.is_trap()) {
    out.kind = Kind::kTrap;
  } else if (word.is(0x1c000000, 0x14000000)) {
    decode_branch(word, address, out);
  } else if (word.is(0x0a000000, 0x08000000)) {
    decode_access(word, address, out);
  } else if (word.is(0x1c000000, 0x10000000) || word.is(0x0e000000, 0x0a000000)) {
    decode_computation(word, address, out);
  } else {  // on vector registers, of which only conversions and umov give a general one
    const bool may_leave = word.is(0x5f20fc00, 0x1e200000) || word.is(0xbfe0ec00, 0x0e002c00);
    out.written = bit_of(kFirstVector + word.target()) | (may_leave ? bit_of(word.target()) : 0);
    out.writes_flags = word.is(0xff203c00, 0x1e202000);  // fcmp
  }
  return out;
}

void for_each_word(const Image& image, const auto& visit) {
  for (const Image::Segment& segment : image.segments()) {
    for (size_t at = 0; segment.executable && at < segment.bytes.size(); at += kInstructionBytes) {
      visit(segment.address + at, Word::at(segment.bytes, at));
    }
  }
}

void for_each_call(const Image& image, const Visit& visit) {
  for_each_word(image, [&](uint64_t at, Word word) {
    if (word.is_call()) visit(at, word.destination(at).value_or(0));
  });
}

void for_each_load_of_global(const Image& image, const Visit& visit) {
  for (const Image::Segment& segment : image.segments()) {
    if (!segment.executable) continue;
    aarch64::for_each_address(segment.bytes, segment.address,
                              [&](size_t at, Word word, uint64_t global) {
                                const auto access = word.plain_access();
                                if (access && access->loads && access->bytes == 8)
                                  visit(segment.address + at, global);
                              });
  }
}

// adrp x16; ldr x17, perhaps after a landing pad.
void for_each_library_stub(const Image& image, const Visit& visit) {
  constexpr uint32_t kLoadsX17ByX16 = 16 << 5 | 17;
  for_each_load_of_global(image, [&](uint64_t load, uint64_t slot) {
    if (image.read<uint32_t>(load).value_or(0) % 1024 != kLoadsX17ByX16) return;
    const bool has_pad = image.read<uint32_t>(load - 8) == biopsy::aarch64::kLandingPad;
    visit(load - (has_pad ? 8 : 4), slot);
  });
}

void for_each_load_of_id(const Image& image, const Visit& visit) {
  for_each_word(image, [&](uint64_t at, Word word) {
    if (word.is(0xfffffc00, 0xb9400000) && word.base() != kSp) visit(at, 0);
  });
}

KnownValues known_before(const Image& image, uint64_t call) {
  constexpr uint64_t kFarthest = 12 * kInstructionBytes;
  KnownValues known(image);
  for (uint64_t at = call - kFarthest; at != call; at += kInstructionBytes) {
    const auto next = decode_at(image, at);
    if (!next || next->kind == Kind::kJump || next->kind == Kind::kReturn) {
      known = KnownValues(image);
    } else {
      known.run(*next);
    }
  }
  return known;
}

}  // namespace

const InstructionSet kAarch64{kX0,
                              kX0,
                              kSp,
                              kFp,
                              kInstructionBytes,
                              decode_at,
                              for_each_call,
                              for_each_library_stub,
                              for_each_load_of_global,
                              for_each_load_of_id,
                              known_before};

}  // namespace biopsy::crystal::code
