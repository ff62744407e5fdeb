#pragma once

#include <cstdint>
#include <string>

namespace biopsy {

// A value as it lies in memory.
template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Up to the first eight.
inline uint64_t word_of(std::string_view bytes) {
  uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

}  // namespace biopsy
