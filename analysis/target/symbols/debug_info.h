#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/frame.h"
#include "target/symbols/elf_file.h"

struct Dwarf;

namespace biopsy {

// The DWARF of one file, which must outlive this. Addresses are the file's own.
class DebugInfo {
 public:
  explicit DebugInfo(const ElfFile& file);
  DebugInfo(const DebugInfo&) = delete;
  ~DebugInfo();

  // The source of one instruction: the functions inlined there, innermost first, and last the
  // function that holds them. Empty where DWARF does not cover the address.
  std::vector<Frame> frames_at(uint64_t address) const;

  // Where each of those functions is defined, in the same order.
  std::vector<Frame> definitions_at(uint64_t address) const;

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    uint64_t die_offset;
  };
  using Ranges = std::vector<Range>;  // by start
  struct Scopes;

  const Ranges& functions_of(uint64_t unit_offset) const;
  std::optional<Scopes> scopes_at(uint64_t address) const;

  Dwarf* dwarf_;
  Ranges units_;  // our own, as LLVM writes no .debug_aranges

  // By unit, on first use. A release build has all of its functions in one.
  mutable std::unordered_map<uint64_t, Ranges> functions_;
};

}  // namespace biopsy
