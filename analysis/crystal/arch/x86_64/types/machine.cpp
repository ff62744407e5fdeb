#include "crystal/arch/x86_64/types/machine.h"

#include <algorithm>

namespace biopsy::crystal::x86_64 {

using Kind = Instruction::Kind;

std::optional<uint64_t> Machine::constant_in(Register holder) const {
  if (holder >= kRegisters || (known_ >> holder & 1) == 0) return std::nullopt;
  return constants_.at(holder);
}

std::optional<uint64_t> Machine::constant_of(const Operand& operand) const {
  if (operand.is_constant()) return operand.value;
  if (operand.is_register()) return constant_in(operand.base);
  if (!operand.is_plain_memory()) return std::nullopt;
  const auto base = operand.base == kNoRegister ? 0 : constant_in(operand.base);
  const Image::Segment* segment = base ? image_->segment_at(*base + operand.value) : nullptr;
  if (segment == nullptr || segment->writable) return std::nullopt;
  if (operand.bytes == 4) return image_->read<uint32_t>(*base + operand.value);
  return image_->read<uint64_t>(*base + operand.value);
}

bool Machine::is_object(const Operand& operand) const {
  if (operand.bytes != sizeof(uint64_t)) return false;
  if (operand.is_register()) return has_object_in(operand.base);
  return operand.is_plain_memory() && std::ranges::any_of(slots_, [&](const Slot& slot) {
           return slot.base == operand.base && slot.offset == operand.value;
         });
}

std::optional<uint64_t> Machine::result_of(const Instruction& instruction) const {
  const Operand& from = instruction.from;
  if (instruction.kind == Kind::kMove) return constant_of(from);
  if (instruction.kind == Kind::kLoadAddress && from.is_plain_memory() &&
      from.base == kNoRegister) {
    return from.value;
  }
  if (instruction.kind != Kind::kAdd) return std::nullopt;
  const auto left = constant_of(instruction.to);
  const auto right = constant_of(from);
  return left && right ? std::optional(*left + *right) : std::nullopt;
}

void Machine::run(const Instruction& instruction) {
  const Operand& to = instruction.to;
  const bool moves_object = instruction.kind == Kind::kMove && is_object(instruction.from);
  const std::optional<uint64_t> result = result_of(instruction);
  const bool stores = instruction.writes_memory && instruction.kind != Kind::kCall;

  holders_ &= ~instruction.written;
  known_ &= ~instruction.written;
  std::erase_if(slots_, [&](const Slot& slot) {
    const bool overlaps = slot.offset - to.value < to.bytes || to.value - slot.offset < 8;
    return (instruction.written >> slot.base & 1) != 0 ||
           (stores && to.base == slot.base && overlaps);
  });

  if (to.is_register() && moves_object) put_object_in(to.base);
  if (to.is_register() && result && to.bytes >= 4) {
    known_ |= 1U << to.base;
    constants_.at(to.base) = to.bytes == 4 ? static_cast<uint32_t>(*result) : *result;
  }
  if (moves_object && to.is_plain_memory() && (to.base == kRsp || to.base == kRbp)) {
    slots_.push_back({to.base, to.value});
  }
}

bool never_returns(const Image& image, uint64_t address) {
  const std::string_view symbol = image.function_at(address);
  return symbol.ends_with(":NoReturn") || symbol.starts_with("__crystal_raise");
}

}  // namespace biopsy::crystal::x86_64
