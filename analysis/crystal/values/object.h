#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "target/memory/memory.h"

namespace biopsy::crystal {

inline constexpr uint32_t kWord = 8;
inline constexpr uint64_t kObjectAlignment = 16;

// Whether a word could be the address of something, which spares reading at every small number.
inline bool is_pointer(Address address) {
  constexpr uint64_t kLowest = 1 << 16;
  constexpr uint64_t kHighest = uint64_t{1} << 48;
  return address.value() % kWord == 0 && address.value() >= kLowest && address.value() < kHighest;
}

// The start of an object of unknown size, so later words may be a neighbour's. Every search
// therefore takes its first match. What cannot be read is zero.
class Object {
 public:
  static constexpr uint32_t kBytes = 320;

  Object(const Memory& memory, Address address, uint32_t bytes = kBytes) : address_(address) {
    if (is_pointer(address)) {
      memory.read_some(address, std::as_writable_bytes(std::span(words_)).first(bytes));
    }
  }

  Address address() const { return address_; }
  uint32_t type_id() const { return number(0); }
  Address operator[](uint32_t offset) const {
    return offset < kBytes ? words_[offset / kWord] : Address();
  }
  uint32_t number(uint32_t offset) const {
    return static_cast<uint32_t>((*this)[offset].value() >> (offset % kWord * 8));
  }
  uint8_t byte(uint32_t offset) const { return static_cast<uint8_t>(number(offset)); }

  // No program has nearly so many types. But where the heap lies just past a multiple of 4 GiB, the
  // lower half of a pointer into it is that small too.
  bool has_type() const {
    const uint64_t high = address_.value() >> 32;
    const bool is_near_pointer = high > 1 && is_pointer(words_[0]) && number(4) - high + 1 <= 2;
    return type_id() > 0 && type_id() < 1 << 20 && !is_near_pointer;
  }

 private:
  Address address_;
  std::array<Address, kBytes / kWord> words_{};
};

// Null where it cannot be read.
inline Address word_at(const Memory& memory, Address address) {
  return is_pointer(address) ? memory.try_read<Address>(address).value_or(Address()) : Address();
}

// The first offset after `after` that fits, or 0.
uint32_t find_offset(uint32_t after, const auto& fits) {
  for (uint32_t offset = after + kWord; offset < Object::kBytes; offset += kWord) {
    if (fits(offset)) return offset;
  }
  return 0;
}

}  // namespace biopsy::crystal
