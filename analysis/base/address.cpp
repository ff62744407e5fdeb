#include "base/address.h"

#include <fmt/core.h>

#include "base/numbers.h"

namespace biopsy {

std::string to_string(Address address) {
  return fmt::format("0x{:x}", address.value());
}

std::optional<Address> parse_address(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  const auto value = parse_unsigned(text, 16);
  if (!value) return std::nullopt;
  return Address(*value);
}

}  // namespace biopsy
