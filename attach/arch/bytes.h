#pragma once

#include <string>

namespace biopsy {

// A value as it lies in memory.
template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace biopsy
