#include "ruby/values/objects.h"

#include <algorithm>
#include <bit>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kLongestString = 4096;
constexpr uint64_t kLongestEmbeddedArray = 127;

}  // namespace

ValueType Objects::type_of(Address value) const {
  if (value.value() % 8 != 0 || value.value() < 4096) return ValueType::kNone;
  return static_cast<ValueType>(memory_.try_read<uint64_t>(value).value_or(0) & kValueTypeMask);
}

bool Objects::is_imemo(Address value, int32_t kind) const {
  return type_of(value) == ValueType::kImemo && (number<int32_t>(value, 0) >> 12 & 0xf) == kind;
}

std::pair<Address, uint64_t> Objects::string_extent(Address value) const {
  const uint64_t flags = number(value, 0);
  const bool is_embedded = (flags & layout_.string_heap_flag) == 0;
  const int32_t length_at = is_embedded ? layout_.string_embedded_length : layout_.string_length;
  const uint64_t length = length_at == kAbsent ? flags >> 14 & 0x1f : number(value, length_at);
  const Address start =
      is_embedded ? value + layout_.string_embedded : pointer(value, layout_.string_pointer);
  return {start, length};
}

std::string Objects::string(Address value) const {
  if (type_of(value) != ValueType::kString) return {};
  const auto [start, length] = string_extent(value);
  std::string text = memory_.read_c_string(start, std::min(length, kLongestString - 1) + 1);
  // Ruby ends each with a zero, which proves both its start and its length.
  if (text.size() != std::min(length, kLongestString)) throw UnreadableMemory(start);
  return text;
}

uint64_t Objects::array_length(Address value) const {
  if (type_of(value) != ValueType::kArray) return 0;
  const uint64_t flags = number(value, 0);
  if ((flags & layout_.array_embedded_flag) == 0) return number(value, layout_.array_length);
  const auto mask = static_cast<uint32_t>(layout_.array_embedded_length_mask);
  const uint64_t length = (flags & mask) >> std::countr_zero(mask);
  if (length > kLongestEmbeddedArray) throw UnreadableMemory(value);
  return length;
}

Address Objects::array_at(Address value, uint64_t index) const {
  if (index >= array_length(value)) return {};
  const bool embedded = (number(value, 0) & layout_.array_embedded_flag) != 0;
  const Address items =
      embedded ? value + layout_.array_embedded : pointer(value, layout_.array_pointer);
  return pointer(items + index * 8, 0);
}

std::string Objects::data_name(Address value) const {
  if (type_of(value) != ValueType::kData) return {};
  const auto name = memory_.try_read<uint64_t>(Address(number(value, layout_.data_type) & ~1ULL));
  return name ? memory_.read_c_string(Address(*name), 32) : std::string();
}

Address Objects::data(Address value) const {
  const bool embedded = layout_.data_typed_flag == kAbsent
                            ? (number(value, layout_.data_type) & 1) != 0
                            : number(value, layout_.data_typed_flag) == 3;
  return embedded ? value + layout_.data_pointer : pointer(value, layout_.data_pointer);
}

std::optional<int> Objects::descriptor(Address value) const {
  if (type_of(value) != ValueType::kFile) return std::nullopt;
  const Address io = pointer(value, layout_.file_io);
  const int found = io ? number<int>(io, layout_.io_descriptor) : -1;
  return found >= 0 ? std::optional(found) : std::nullopt;
}

}  // namespace biopsy::ruby
