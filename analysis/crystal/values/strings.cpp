#include "crystal/values/strings.h"

#include <algorithm>

namespace biopsy::crystal {

std::optional<std::string> read_string(const Memory& memory, Address object, size_t limit) {
  const auto header = memory.try_read<StringHeader>(object);
  if (!header || !header->is_valid()) return std::nullopt;
  std::string text(std::min<size_t>(header->bytes, limit), '\0');
  const auto bytes = std::as_writable_bytes(std::span(text));
  if (memory.read_some(object + sizeof(StringHeader), bytes) != bytes.size()) return std::nullopt;
  return text;
}

}  // namespace biopsy::crystal
