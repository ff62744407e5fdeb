#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "target/memory/memory.h"

namespace biopsy::crystal {

// What precedes the bytes of every String, literals too.
struct StringHeader {
  static constexpr int32_t kTypeId = 1;

  int32_t type_id;
  int32_t bytes;
  int32_t characters;  // 0 until someone has counted them

  bool is_valid() const { return type_id == kTypeId && characters >= 0 && characters <= bytes; }
};

// The first `limit` bytes of a String; nothing for any other object.
std::optional<std::string> read_string(const Memory& memory, Address object, size_t limit);

}  // namespace biopsy::crystal
