#pragma once

#include <cstdint>
#include <optional>

#include "crystal/types/image.h"

namespace biopsy::crystal::x86_64 {

// The general registers by their numbers, then the 16 vector registers.
enum Register : uint8_t { kRax = 0, kRsp = 4, kRbp = 5, kRdi = 7, kRegisters = 32, kNoRegister };

struct Operand {
  enum class Kind : uint8_t { kOther, kRegister, kMemory, kConstant };

  Kind kind = Kind::kOther;
  Register base = kNoRegister;  // the register itself, or what an address starts from
  Register index = kNoRegister;
  uint8_t bytes = 0;
  uint64_t value = 0;  // a constant or a displacement; absolute where it was relative to rip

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
    kAdd,  // also a subtraction of a constant, and clearing a register is a move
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
  uint32_t written = 0;  // a bit for each register; for a call, those that the callee may change
  bool writes_memory = false;
  bool writes_flags = false;
  uint64_t next = 0;
};

std::optional<Instruction> decode(const Image& image, uint64_t address);

}  // namespace biopsy::crystal::x86_64
