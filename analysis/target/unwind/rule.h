#pragma once

#include <array>
#include <memory>
#include <optional>

#include "target/symbols/modules.h"

namespace biopsy {

// The general registers in DWARF's order, then the program counter.
inline constexpr size_t kMostDwarfRegisters = 33;
using DwarfRegisters = std::array<uint64_t, kMostDwarfRegisters>;

// A register of the caller: one of the callee's plus an offset, or the word at that address.
struct Recovery {
  size_t base = 0;
  uint64_t offset = 0;
  bool loaded = false;

  auto operator<=>(const Recovery&) const = default;
};

// How to get from the registers at one instruction to the caller's.
struct Rule {
  enum class Kind : uint8_t {
    kUnknown,
    kOutermost,
    kSimple,
    kIndirect,  // more than Recovery can say, as where a function realigns its stack
  };

  Kind kind = Kind::kUnknown;
  bool is_signal_frame = false;
  bool saves_vectors = false;
  std::array<std::optional<Recovery>, kMostDwarfRegisters> registers;
};

// At a function's first instruction.
Rule rule_at_entry(const Architecture& architecture);

// The unwind tables of a target's modules.
class UnwindTables {
 public:
  virtual ~UnwindTables() = default;

  virtual Rule rule_at(const Module& module, Address instruction) = 0;

  // For a rule that is kIndirect: the caller's registers, unless the stack cannot be read.
  virtual std::optional<DwarfRegisters> step(const DwarfRegisters& /*callee*/,
                                             const Memory& /*stack*/) {
    return std::nullopt;
  }
};

// For any processor. libunwind is used where both biopsy and the target are on x86-64.
std::unique_ptr<UnwindTables> read_tables_with_libdw(const Memory& code, Processor processor);

}  // namespace biopsy
