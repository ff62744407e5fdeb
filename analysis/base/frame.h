#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/address.h"

namespace biopsy {

// One level of a stack. Empty strings and zeros mean "unknown".
struct Frame {
  enum class Origin : uint8_t { kUser, kDependency, kStandardLibrary, kNative };

  std::string function;
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  Address address;
  Origin origin = Origin::kNative;
  uint64_t offset = 0;  // in `file`, of machine code that has no name

  auto operator<=>(const Frame&) const = default;
};

inline std::string name_of(const Frame& frame) {
  if (!frame.function.empty()) return frame.function;
  return frame.address ? to_string(frame.address) : "(unknown)";
}

}  // namespace biopsy
