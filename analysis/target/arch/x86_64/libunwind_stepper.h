#pragma once

#include <array>
#include <optional>

#include "target/memory/sampled_memory.h"
#include "target/symbols/modules.h"

struct unw_addr_space;

namespace biopsy {

// The general registers in DWARF's order, then the program counter.
using DwarfRegisters = std::array<uint64_t, 17>;
inline constexpr size_t kDwarfRbp = 6;
inline constexpr size_t kDwarfRsp = 7;
inline constexpr size_t kDwarfR11 = 11;
inline constexpr size_t kDwarfRip = 16;

// One step of libunwind, with accessors that read our Memory.
class LibunwindStepper {
 public:
  LibunwindStepper(const Memory& code, const Modules& modules);
  LibunwindStepper(const LibunwindStepper&) = delete;
  ~LibunwindStepper();

  // The caller's registers, with a program counter of 0 if there is no caller. Nothing where the
  // instruction has no unwind information or the stack cannot be read.
  std::optional<DwarfRegisters> step(const DwarfRegisters& callee, const Memory& stack) const;

 private:
  CachedMemory code_;
  const Modules& modules_;
  unw_addr_space* address_space_;
};

}  // namespace biopsy
