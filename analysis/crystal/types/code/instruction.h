#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "crystal/types/image.h"

namespace biopsy::crystal::code {

// The general registers as instructions number them, then the vector registers.
using Register = uint8_t;
inline constexpr Register kFirstVector = 32, kRegisters = 64, kNoRegister = kRegisters;

inline uint64_t bit_of(Register holder) {
  return holder < kRegisters ? uint64_t{1} << holder : 0;
}

struct Operand {
  enum class Kind : uint8_t { kOther, kRegister, kMemory, kConstant };

  Kind kind = Kind::kOther;
  Register base = kNoRegister;  // the register itself, or what an address starts from
  Register index = kNoRegister;
  uint8_t bytes = 0;
  uint64_t value = 0;  // a constant or a displacement; absolute where it was relative to the code

  bool is_register() const { return kind == Kind::kRegister; }
  bool is_constant() const { return kind == Kind::kConstant; }
  bool is_plain_memory() const { return kind == Kind::kMemory && index == kNoRegister; }
};

// As much of an instruction as it takes to follow constants and pointers.
struct Instruction {
  enum class Kind : uint8_t {
    kOther,
    kMove,
    kLoadAddress,
    kAdd,     // also a subtraction of a constant, and clearing a register is a move
    kInsert,  // 16 bits, at `shift`
    kCompare,
    kCall,
    kJump,
    kBranch,
    kReturn,
    kTrap
  };
  enum class Condition : uint8_t { kOther, kEqual, kUnequal, kAbove };

  Kind kind = Kind::kOther;
  Condition condition = Condition::kOther;
  Operand to;  // or the target of a call or jump
  Operand from;
  Operand left;                   // what `from` is added to or put into
  uint8_t shift = 0;              // of `from`, to the left
  Register second = kNoRegister;  // of a pair, which is loaded or stored just after the first
  uint64_t written = 0;  // a bit for each register; for a call, those that the callee may change
  bool writes_memory = false;
  bool writes_flags = false;
  uint64_t next = 0;
};

class KnownValues;

// One processor's code, and the ways to find things in it without decoding all.
struct InstructionSet {
  // With an instruction's address, and that which it names. It may be part of another instruction.
  using Visit = std::function<void(uint64_t, uint64_t)>;

  Register first_argument, result, stack_pointer, frame_pointer;
  uint64_t call_bytes;
  std::optional<Instruction> (*decode)(const Image&, uint64_t address);
  void (*for_each_call)(const Image&, const Visit&);
  void (*for_each_library_stub)(const Image&, const Visit&);  // which names its slot
  void (*for_each_load_of_global)(const Image&, const Visit&);
  void (*for_each_load_of_id)(const Image&,
                              const Visit&);  // of four bytes at any register; names 0
  KnownValues (*known_before)(const Image&, uint64_t call);  // from the last few instructions
};

extern const InstructionSet kX86_64, kAarch64;

inline const InstructionSet& instruction_set_of(const Image& image) {
  return image.processor() == Processor::kAarch64 ? kAarch64 : kX86_64;
}

inline std::optional<Instruction> decode(const Image& image, uint64_t address) {
  return instruction_set_of(image).decode(image, address);
}

}  // namespace biopsy::crystal::code
