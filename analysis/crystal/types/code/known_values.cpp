#include "crystal/types/code/known_values.h"

#include <algorithm>

namespace biopsy::crystal::code {

using Kind = Instruction::Kind;

std::optional<uint64_t> KnownValues::constant_in(Register holder) const {
  if ((known_ & bit_of(holder)) == 0) return std::nullopt;
  return constants_.at(holder);
}

std::optional<uint64_t> KnownValues::constant_of(const Operand& operand) const {
  if (operand.is_constant()) return operand.value;
  if (operand.is_register()) return constant_in(operand.base);
  if (const Slot* slot = slot_at(operand)) return slot->page;
  const auto address = address_of(operand);
  const Image::Segment* segment = address ? image_->segment_at(*address) : nullptr;
  if (segment == nullptr || segment->writable || operand.bytes < 4) return std::nullopt;
  if (operand.bytes == 4) return image_->read<uint32_t>(*address);
  return image_->read<uint64_t>(*address);
}

std::optional<uint64_t> KnownValues::address_of(const Operand& operand) const {
  if (!operand.is_plain_memory()) return std::nullopt;
  const auto base = operand.base == kNoRegister ? 0 : constant_in(operand.base);
  return base ? std::optional(*base + operand.value) : std::nullopt;
}

const KnownValues::Slot* KnownValues::slot_at(const Operand& operand) const {
  if (!operand.is_plain_memory() || operand.bytes != sizeof(uint64_t)) return nullptr;
  const auto found = std::ranges::find_if(slots_, [&](const Slot& slot) {
    return slot.base == operand.base && slot.offset == operand.value;
  });
  return found != slots_.end() ? &*found : nullptr;
}

bool KnownValues::is_object(const Operand& operand) const {
  if (operand.is_register())
    return operand.bytes == sizeof(uint64_t) && has_object_in(operand.base);
  const Slot* slot = slot_at(operand);
  return slot != nullptr && !slot->page;
}

std::optional<uint64_t> KnownValues::result_of(const Instruction& instruction) const {
  const Operand& from = instruction.from;
  if (instruction.kind == Kind::kMove) return constant_of(from);
  if (instruction.kind == Kind::kLoadAddress && from.is_plain_memory() &&
      from.base == kNoRegister) {
    return from.value;
  }
  if (instruction.kind != Kind::kAdd && instruction.kind != Kind::kInsert) return std::nullopt;
  const auto left = constant_of(instruction.left);
  const auto right = constant_of(from);
  if (!left || !right) return std::nullopt;
  const uint64_t replaced = instruction.kind == Kind::kInsert ? 0xffff : 0;
  return (*left & ~(replaced << instruction.shift)) + (*right << instruction.shift);
}

void KnownValues::run(const Instruction& instruction) {
  if (instruction.second == kNoRegister) return run_one(instruction);
  Instruction first = instruction;
  Instruction second = instruction;
  Operand& memory = second.writes_memory ? second.to : second.from;
  memory.value += memory.bytes;
  (second.writes_memory ? second.from : second.to).base = instruction.second;
  first.written &= bit_of(first.to.base);
  if (!second.writes_memory) second.written &= ~first.written;
  run_one(first);
  run_one(second);
}

void KnownValues::run_one(const Instruction& instruction) {
  constexpr uint64_t kPageBytes = 4096;
  const Operand& to = instruction.to;
  const bool moves_object = instruction.kind == Kind::kMove && is_object(instruction.from);
  const std::optional<uint64_t> result = result_of(instruction);
  const bool stores = instruction.writes_memory && instruction.kind != Kind::kCall;

  holders_ &= ~instruction.written;
  known_ &= ~instruction.written;
  std::erase_if(slots_, [&](const Slot& slot) {
    const bool overlaps = slot.offset - to.value < to.bytes || to.value - slot.offset < 8;
    return (instruction.written & bit_of(slot.base)) != 0 ||
           (stores && to.base == slot.base && overlaps);
  });

  if (to.is_register() && moves_object) put_object_in(to.base);
  if (to.is_register() && result && to.bytes >= 4) {
    known_ |= bit_of(to.base);
    constants_.at(to.base) = to.bytes == 4 ? static_cast<uint32_t>(*result) : *result;
  }
  const InstructionSet& set = instruction_set_of(*image_);
  const bool moves_page = to.bytes == sizeof(uint64_t) && result > 0 && *result % kPageBytes == 0;
  if ((moves_object || moves_page) && to.is_plain_memory() &&
      (to.base == set.stack_pointer || to.base == set.frame_pointer) &&
      (instruction.written & bit_of(to.base)) == 0) {
    slots_.push_back({to.base, to.value, moves_object ? std::nullopt : result});
  }
}

bool never_returns(const Image& image, uint64_t address) {
  const std::string_view symbol = image.function_at(address);
  return symbol.ends_with(":NoReturn") || symbol.starts_with("__crystal_raise");
}

}  // namespace biopsy::crystal::code
