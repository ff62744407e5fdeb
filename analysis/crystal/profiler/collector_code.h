#pragma once

#include <optional>
#include <span>
#include <vector>

#include "crystal/symbols/symbolizer.h"

namespace biopsy::crystal {

// Tells a collection from the rest of a stack. The functions that collect are not exported, so they
// are found by the texts that they would log, which needs no symbols.
class CollectorCode {
 public:
  CollectorCode(const Memory& memory, const Modules& modules, Symbolizer& symbolizer);

  bool is_known() const { return !collecting_.empty(); }

  // How many of the innermost instructions a collection accounts for: all up to the last of the
  // collector's before the code that set it off. Zero where there is none.
  size_t depth_of_collection(std::span<const Address> instructions) const;

  // The same for a thread that the collector's signal holds while another thread collects.
  size_t depth_of_suspension(std::span<const Address> instructions) const;

 private:
  struct Function {
    Address start;
    Address end;
  };

  bool is_collecting(Address instruction) const;
  bool is_collectors(Address instruction) const;

  Symbolizer& symbolizer_;
  const Module* library_;  // null where it is linked in
  std::vector<Function> collecting_;
};

}  // namespace biopsy::crystal
