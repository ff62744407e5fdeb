#pragma once

#include <cstdint>

#include "base/address.h"

namespace biopsy {

// A function or an argument in code that we generate: a constant, unless it is made otherwise.
struct Operand {
  enum class Kind : uint8_t { kConstant, kCallers, kWordAt };

  Operand(uint64_t number, Kind how = Kind::kConstant) : kind(how), value(number) {}
  Operand(Address address) : Operand(address.value()) {}

  static Operand callers(uint64_t argument_index) { return {argument_index, Kind::kCallers}; }
  static Operand word_at(Address address) { return {address.value(), Kind::kWordAt}; }

  Kind kind;
  uint64_t value;
};

}  // namespace biopsy
