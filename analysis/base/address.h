#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace biopsy {

// An address in a target. It has its own type so that it is never taken for one of our pointers.
class Address {
 public:
  constexpr Address() = default;
  constexpr explicit Address(uint64_t value) : value_(value) {}

  constexpr uint64_t value() const { return value_; }
  constexpr explicit operator bool() const { return value_ != 0; }
  constexpr auto operator<=>(const Address&) const = default;

  constexpr Address operator+(uint64_t bytes) const { return Address(value_ + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value_ - bytes); }
  constexpr uint64_t operator-(Address other) const { return value_ - other.value_; }

 private:
  uint64_t value_ = 0;
};

// "0x7f3a…", as in JSON and in messages.
std::string to_string(Address address);

// Hexadecimal, with or without "0x".
std::optional<Address> parse_address(std::string_view text);

}  // namespace biopsy

template <>
struct std::hash<biopsy::Address> {
  size_t operator()(biopsy::Address address) const noexcept { return address.value(); }
};
