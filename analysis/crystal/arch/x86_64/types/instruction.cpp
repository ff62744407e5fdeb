#include "crystal/arch/x86_64/types/instruction.h"

#include <Zydis/Zydis.h>

#include <array>

namespace biopsy::crystal::x86_64 {
namespace {

using Kind = Instruction::Kind;

// All but rbx, rsp, rbp and r12 to r15.
constexpr uint32_t kCallerSaved = 0xffff0fc7;

Register register_of(ZydisRegister part) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15) {
    return static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
  }
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15) {
    return static_cast<Register>(16 + whole - ZYDIS_REGISTER_ZMM0);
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

}  // namespace

std::optional<Instruction> decode(const Image& image, uint64_t address) {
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
    const Register written = register_of(operand.reg.value);
    if (written != kNoRegister) instruction.written |= 1U << written;
  }
  if (instruction.kind == Kind::kCall) instruction.written = kCallerSaved;
  simplify(decoded.mnemonic, instruction);
  return instruction;
}

}  // namespace biopsy::crystal::x86_64
