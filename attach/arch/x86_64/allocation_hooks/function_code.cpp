#include "attach/arch/x86_64/allocation_hooks/function_code.h"

#include <Zydis/Zydis.h>

#include "attach/arch/bytes.h"
#include "attach/arch/hooks.h"

namespace biopsy::agent {
namespace {

// Several times the longest allocator. A jump to anywhere else leaves the function.
constexpr size_t kMostBytes = 4096;
constexpr size_t kLongestPadding = 64;

}  // namespace

FunctionCode::FunctionCode(const Memory& memory, Address entry)
    : entry_(entry), bytes_(kMostBytes, '\0') {
  bytes_.resize(memory.read_some(entry, std::as_writable_bytes(std::span(bytes_))));
  bytes_.replace(0, kJumpBytes, change_of_entry(memory, entry).original);
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    const size_t offset = pending.back();
    pending.pop_back();
    if (offset >= bytes_.size() || reached_.contains(offset)) continue;
    const auto instruction = decode(offset);
    if (!instruction) {
      is_understood_ = is_understood_ && offset + ZYDIS_MAX_INSTRUCTION_LENGTH > kMostBytes;
      continue;
    }
    reached_.emplace(offset, *instruction);
    if (instruction->destination) pending.push_back(instruction->destination - entry_);
    if (instruction->falls_through) pending.push_back(offset + instruction->length);
  }
}

std::optional<FunctionCode::Instruction> FunctionCode::decode(size_t offset) const {
  using Kind = Instruction::Kind;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  if (offset >= bytes_.size() ||
      ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, &bytes_[offset],
                                                bytes_.size() - offset, &decoded))) {
    return std::nullopt;
  }
  Instruction instruction{.length = decoded.length};
  const ZydisInstructionCategory category = decoded.meta.category;
  const bool is_direct = decoded.raw.imm[0].is_relative != 0;
  if (is_direct && category != ZYDIS_CATEGORY_CALL) {
    instruction.destination = entry_ + (offset + decoded.length + decoded.raw.imm[0].value.u);
  }
  const uint8_t family = decoded.opcode & 0xf0;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
    instruction.kind = Kind::kPadding;
  } else if (category == ZYDIS_CATEGORY_CALL) {
    instruction.kind = Kind::kCall;
  } else if (category == ZYDIS_CATEGORY_RET) {
    instruction.kind = Kind::kReturn;
    instruction.falls_through = false;
  } else if (category == ZYDIS_CATEGORY_UNCOND_BR) {
    instruction.kind = is_direct ? Kind::kJump : Kind::kUnmovable;
    instruction.falls_through = false;
  } else if (category == ZYDIS_CATEGORY_COND_BR && (family == 0x70 || family == 0x80)) {
    instruction.kind = Kind::kBranch;
    instruction.condition = decoded.opcode & 0x0f;
  } else if (is_direct || category == ZYDIS_CATEGORY_INTERRUPT ||
             category == ZYDIS_CATEGORY_SYSCALL) {
    instruction.kind = Kind::kUnmovable;
  } else if ((decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
    instruction.kind = Kind::kRelative;
  }
  return instruction;
}

// It reaches its operand through r11, which nothing before it may have set.
std::string FunctionCode::with_absolute_operand(size_t offset) const {
  ZydisDisassembledInstruction found;
  for (size_t at = 0; at <= offset; at += found.info.length) {
    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, &bytes_[at], bytes_.size() - at, &found);
    if (std::string_view(found.text).find("r11") != std::string_view::npos) {
      refuse("one of its first instructions cannot be moved");
    }
  }
  ZydisEncoderRequest request;
  ZydisEncoderDecodedInstructionToEncoderRequest(&found.info, found.operands,
                                                 found.info.operand_count_visible, &request);
  Address operand;
  for (ZydisEncoderOperand& each : std::span(request.operands, request.operand_count)) {
    if (each.type != ZYDIS_OPERAND_TYPE_MEMORY || each.mem.base != ZYDIS_REGISTER_RIP) continue;
    operand = entry_ + (offset + found.info.length + each.mem.displacement);
    each.mem.base = ZYDIS_REGISTER_R11;
    each.mem.displacement = 0;
  }
  std::string code(ZYDIS_MAX_INSTRUCTION_LENGTH, '\0');
  ZyanUSize length = code.size();
  if (!operand || ZYAN_FAILED(ZydisEncoderEncodeInstruction(&request, code.data(), &length))) {
    refuse("one of its first instructions cannot be moved");
  }
  return "\x49\xbb" + bytes_of(operand) + code.substr(0, length);  // mov r11
}

bool FunctionCode::is_padding(size_t from, size_t to) const {
  while (from < to) {
    const auto instruction = decode(from);
    if (!instruction || instruction->kind != Instruction::Kind::kPadding) return false;
    from += instruction->length;
  }
  return true;
}

void FunctionCode::refuse(std::string_view reason) const {
  throw cannot_hook(entry_, reason);
}

std::string FunctionCode::moved_entry() const {
  using Kind = Instruction::Kind;
  if (!is_understood_ || reached_.empty()) refuse("its code cannot be decoded");
  for (const auto& [offset, instruction] : reached_) {
    const uint64_t into = instruction.destination - entry_;
    if (into > 0 && into < kJumpBytes) refuse("it jumps back into its first instructions");
  }
  std::string code;
  size_t offset = 0;
  while (offset < kJumpBytes) {
    const auto found = reached_.find(offset);
    if (found == reached_.end()) refuse("its code cannot be decoded");
    const Instruction& instruction = found->second;
    if (instruction.kind == Kind::kCall || instruction.kind == Kind::kUnmovable) {
      refuse("one of its first instructions cannot be moved");
    }
    if (instruction.kind == Kind::kBranch) {  // the opposite branch, over a jump
      code += static_cast<char>(0x70 | (instruction.condition ^ 1));
      code += static_cast<char>(far_jump({}).size());
    }
    code += instruction.destination               ? far_jump(instruction.destination)
            : instruction.kind == Kind::kRelative ? with_absolute_operand(offset)
                                                  : bytes_.substr(offset, instruction.length);
    offset += instruction.length;
    if (instruction.falls_through) continue;
    if (!is_padding(offset, kJumpBytes)) refuse("it is shorter than a jump");
    return code;
  }
  return code + far_jump(entry_ + offset);
}

std::vector<Address> FunctionCode::return_addresses() const {
  std::vector<Address> addresses;
  for (const auto& [offset, instruction] : reached_) {
    if (instruction.kind != Instruction::Kind::kCall) continue;
    addresses.push_back(entry_ + (offset + instruction.length));
  }
  return addresses;
}

std::vector<Address> FunctionCode::gaps_for(std::string_view filling) const {
  std::vector<Address> gaps;
  if (!is_understood_) return gaps;
  for (const auto& [offset, instruction] : reached_) {
    const auto next = reached_.upper_bound(offset);
    if (instruction.falls_through || next == reached_.end()) continue;
    const size_t start = offset + instruction.length;
    if (start + filling.size() > next->first || start + kLongestPadding < next->first) continue;
    if (bytes_.compare(start, filling.size(), filling) == 0 || is_padding(start, next->first)) {
      gaps.push_back(entry_ + start);
    }
  }
  return gaps;
}

}  // namespace biopsy::agent
