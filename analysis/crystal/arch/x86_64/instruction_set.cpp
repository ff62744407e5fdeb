#include <Zydis/Zydis.h>

#include <array>

#include "crystal/types/code/known_values.h"

namespace biopsy::crystal::code {
namespace {

using Kind = Instruction::Kind;

using Visit = InstructionSet::Visit;

constexpr Register kRax = 0, kRsp = 4, kRbp = 5, kRdi = 7;
constexpr uint64_t kCallBytes = 5;

// All but rbx, rsp, rbp and r12 to r15.
constexpr uint64_t kCallerSaved = 0xffff00000fc7;

Register register_of(ZydisRegister part) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15) {
    return static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
  }
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15) {
    return static_cast<Register>(kFirstVector + whole - ZYDIS_REGISTER_ZMM0);
  }
  return kNoRegister;
}

Operand operand_of(const ZydisDecodedOperand& decoded, uint64_t next) {
  Operand operand{.bytes = static_cast<uint8_t>(decoded.size / 8)};
  if (decoded.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    operand.base = register_of(decoded.reg.value);
    if (operand.base != kNoRegister) operand.kind = Operand::Kind::kRegister;
  } else if (decoded.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    operand.kind = Operand::Kind::kConstant;
    operand.value = decoded.imm.value.u + (decoded.imm.is_relative != 0 ? next : 0);
  } else if (decoded.type == ZYDIS_OPERAND_TYPE_MEMORY &&
             decoded.mem.segment != ZYDIS_REGISTER_FS) {
    operand.kind = Operand::Kind::kMemory;
    operand.base = register_of(decoded.mem.base);
    operand.index = register_of(decoded.mem.index);
    operand.value = decoded.mem.disp.value + (decoded.mem.base == ZYDIS_REGISTER_RIP ? next : 0);
  }
  return operand;
}

Kind kind_of(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVUPS:
      return Kind::kMove;
    case ZYDIS_MNEMONIC_LEA:
      return Kind::kLoadAddress;
    case ZYDIS_MNEMONIC_ADD:
      return Kind::kAdd;
    case ZYDIS_MNEMONIC_CMP:
      return Kind::kCompare;
    case ZYDIS_MNEMONIC_CALL:
      return Kind::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Kind::kJump;
    case ZYDIS_MNEMONIC_RET:
      return Kind::kReturn;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
      return Kind::kTrap;
    default:
      return decoded.meta.category == ZYDIS_CATEGORY_COND_BR ? Kind::kBranch : Kind::kOther;
  }
}

Instruction::Condition condition_of(ZydisMnemonic mnemonic) {
  if (mnemonic == ZYDIS_MNEMONIC_JZ) return Instruction::Condition::kEqual;
  if (mnemonic == ZYDIS_MNEMONIC_JNZ) return Instruction::Condition::kUnequal;
  if (mnemonic == ZYDIS_MNEMONIC_JNBE) return Instruction::Condition::kAbove;
  return Instruction::Condition::kOther;
}

void simplify(ZydisMnemonic mnemonic, Instruction& instruction) {
  Operand& from = instruction.from;
  if (mnemonic == ZYDIS_MNEMONIC_XOR && from.is_register() && instruction.to.is_register() &&
      from.base == instruction.to.base) {
    instruction.kind = Kind::kMove;
    from = {.kind = Operand::Kind::kConstant};
  } else if (mnemonic == ZYDIS_MNEMONIC_SUB && from.is_constant()) {
    instruction.kind = Kind::kAdd;
    from.value = -from.value;
  }
}

std::optional<Instruction> decode_at(const Image& image, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const std::string_view bytes = image.bytes_at(address);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (bytes.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(),
                                                            &decoded, operands.data()))) {
    return std::nullopt;
  }
  Instruction instruction{.kind = kind_of(decoded),
                          .condition = condition_of(decoded.mnemonic),
                          .next = address + decoded.length};
  if (decoded.operand_count_visible > 0) instruction.to = operand_of(operands[0], instruction.next);
  if (decoded.operand_count_visible > 1) {
    instruction.from = operand_of(operands[1], instruction.next);
  }
  for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count)) {
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) instruction.writes_memory = true;
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
    if (operand.reg.value == ZYDIS_REGISTER_RFLAGS) instruction.writes_flags = true;
    instruction.written |= bit_of(register_of(operand.reg.value));
  }
  if (instruction.kind == Kind::kCall) instruction.written = kCallerSaved;
  instruction.left = instruction.to;
  simplify(decoded.mnemonic, instruction);
  return instruction;
}

// Calls `visit(address, target)` wherever `opcode` precedes a relative address by `gap` bytes.
void for_each_relative(const Image& image, std::string_view opcode, size_t gap,
                       const Visit& visit) {
  for (const Image::Segment& segment : image.segments()) {
    if (!segment.executable) continue;
    const std::string_view code = segment.bytes;
    for (size_t at = code.find(opcode); at != code.npos; at = code.find(opcode, at + 1)) {
      const uint64_t operand = segment.address + at + opcode.size() + gap;
      if (const auto distance = image.read<int32_t>(operand)) {
        visit(segment.address + at, operand + sizeof(int32_t) + *distance);
      }
    }
  }
}

// Code cannot be decoded backwards, so this starts at each
// `mov edi` or `xor` before it, and believes the first that arrives exactly.
KnownValues known_before(const Image& image, uint64_t call) {
  constexpr uint64_t kFarthest = 40;
  for (uint64_t start = call - kCallBytes; call - start <= kFarthest; --start) {
    const uint8_t opcode = image.read<uint8_t>(start).value_or(0);
    if (opcode != 0xbf && opcode != 0x31) continue;
    KnownValues known(image);
    uint64_t at = start;
    while (at < call) {
      const auto instruction = decode(image, at);
      if (!instruction || instruction->kind == Kind::kJump) break;
      known.run(*instruction);
      at = instruction->next;
    }
    if (at == call && known.constant_in(kRdi)) return known;
  }
  return KnownValues(image);
}

void for_each_call(const Image& image, const Visit& visit) {
  for_each_relative(image, "\xe8", 0, visit);
}

// A stub may open with endbr64, and its jump may have a prefix.
void for_each_library_stub(const Image& image, const Visit& visit) {
  for_each_relative(image, "\xff\x25", 0, [&](uint64_t jump, uint64_t slot) {
    for (const uint64_t before : {0, 4, 5}) visit(jump - before, slot);
  });
}

void for_each_load_of_global(const Image& image, const Visit& visit) {
  constexpr uint8_t kAnyRegister = 0x38, kFromRip = 0x05;
  for_each_relative(image, "\x8b", 1, [&](uint64_t opcode, uint64_t global) {
    if ((image.read<uint8_t>(opcode + 1).value_or(0) & ~kAnyRegister) == kFromRip)
      visit(opcode - 1, global);
  });
}

// `mov eax, [base]`, or into ecx or edx.
void for_each_load_of_id(const Image& image, const Visit& visit) {
  constexpr uint8_t kFirstModrmOfEbx = 0x18;
  for_each_relative(image, "\x8b", 0, [&](uint64_t opcode, uint64_t /*named*/) {
    if (image.read<uint8_t>(opcode + 1).value_or(0xff) >= kFirstModrmOfEbx) return;
    const uint8_t prefix = image.read<uint8_t>(opcode - 1).value_or(0);
    visit((prefix & 0xf0) == 0x40 ? opcode - 1 : opcode, 0);
  });
}

}  // namespace

const InstructionSet kX86_64{kRdi,
                             kRax,
                             kRsp,
                             kRbp,
                             kCallBytes,
                             decode_at,
                             for_each_call,
                             for_each_library_stub,
                             for_each_load_of_global,
                             for_each_load_of_id,
                             known_before};

}  // namespace biopsy::crystal::code
