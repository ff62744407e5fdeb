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

  auto operator<=>(const Frame&) const = default;
};

inline std::string name_of(const Frame& frame) {
  return frame.function.empty() ? to_string(frame.address) : frame.function;
}

}  // namespace biopsy
