#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "crystal/types/code/instruction.h"

namespace biopsy::crystal::code {

// What is known along one path through code: which registers hold constants, and which registers
// and stack slots hold one object of interest.
class KnownValues {
 public:
  explicit KnownValues(const Image& image) : image_(&image) {}

  void put_object_in(Register holder) { holders_ |= bit_of(holder); }
  bool has_object_in(Register holder) const { return (holders_ & bit_of(holder)) != 0; }
  bool has_object() const {
    return holders_ != 0 ||
           std::ranges::any_of(slots_, [](const Slot& slot) { return !slot.page; });
  }

  // Whether the operand is the object's first bytes, where its type id is.
  bool is_header(const Operand& operand) const {
    return operand.is_plain_memory() && operand.value == 0 && has_object_in(operand.base);
  }

  std::optional<uint64_t> constant_in(Register holder) const;
  std::optional<uint64_t> constant_of(const Operand& operand) const;
  std::optional<uint64_t> address_of(const Operand& operand) const;

  void run(const Instruction& instruction);

 private:
  struct Slot {
    Register base;
    uint64_t offset;
    std::optional<uint64_t> page;  // which it holds, on the way to an address; else the object
  };

  const Slot* slot_at(const Operand& operand) const;
  void run_one(const Instruction& instruction);
  bool is_object(const Operand& operand) const;
  std::optional<uint64_t> result_of(const Instruction& instruction) const;

  const Image* image_;
  uint64_t holders_ = 0;
  uint64_t known_ = 0;
  std::array<uint64_t, kRegisters> constants_{};
  std::vector<Slot> slots_;
};

// Whether the function at `address` is known never to return.
bool never_returns(const Image& image, uint64_t address);

}  // namespace biopsy::crystal::code
