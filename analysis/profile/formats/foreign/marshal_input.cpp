#include "profile/formats/foreign/marshal_input.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace biopsy {

ValueTree::Id MarshalInput::outermost_value() {
  const ValueTree::Id root = value(0);
  if (place_ != bytes_.size()) refuse_at(place_, "the data", "follows the profile's end");
  return root;
}

ValueTree::Id MarshalInput::container(size_t start, ValueTree::Kind kind, size_t size,
                                      size_t depth) {
  std::vector<ValueTree::Id> items;
  while (items.size() < size) items.push_back(value(depth + 1));
  return tree_.add_container(start, kind, items);
}

uint8_t MarshalInput::start_value(size_t depth) {
  if (depth > ValueTree::kMostDepth) refuse_at(place_, "the value", "is nested too deeply");
  if (++values_ % 65536 == 0) monitor_.progress("reading the profile", place_, bytes_.size());
  return static_cast<uint8_t>(take(1)[0]);
}

std::string_view MarshalInput::take(size_t size) {
  if (size > bytes_.size() - place_) refuse_at(place_, "the value", "is cut off by the file's end");
  place_ += size;
  return bytes_.substr(place_ - size, size);
}

uint64_t MarshalInput::little_endian(size_t size) {
  const std::string_view bytes = take(size);
  uint64_t number = 0;
  while (size-- > 0) number = number << 8 | static_cast<uint8_t>(bytes[size]);
  return number;
}

bool MarshalInput::skip_if(char expected) {
  if (place_ == bytes_.size() || bytes_[place_] != expected) return false;
  ++place_;
  return true;
}

size_t MarshalInput::checked_length(int64_t length) const {
  if (length < 0) refuse_at(place_, "the value", "has a negative length");
  if (static_cast<uint64_t>(length) > bytes_.size() - place_) {
    refuse_at(place_, "the value",
              fmt::format("has length {}, which passes the file's end", length));
  }
  return static_cast<size_t>(length);
}

ValueTree::Id MarshalInput::real_from_text(size_t start, std::string_view text) {
  double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
    refuse_at(start, "the number", "is malformed");
  }
  return tree_.add_real(start, number);
}

ValueTree::Id MarshalInput::long_integer(size_t start, bool negative, size_t digits,
                                         int bits_per_digit) {
  const std::string_view bytes = take(2 * digits);
  uint64_t exact = 0;
  double rough = 0;
  bool fits = true;
  while (digits-- > 0) {
    const unsigned digit = static_cast<uint8_t>(bytes[2 * digits]) +
                           256U * static_cast<uint8_t>(bytes[2 * digits + 1]);
    if (digit >> bits_per_digit != 0) refuse_at(start, "the number", "is malformed");
    fits = fits && exact >> (63 - bits_per_digit) == 0;
    exact = exact << bits_per_digit | digit;
    rough = std::ldexp(rough, bits_per_digit) + digit;
  }
  if (!fits) return tree_.add_real(start, negative ? -rough : rough);
  return tree_.add_integer(start, static_cast<int64_t>(exact) * (negative ? -1 : 1));
}

void MarshalInput::refuse_code(size_t start, std::string_view what) {
  throw Error(fmt::format("it holds {} at byte {}, and only plain data is read.", what, start),
              "Write the profile with nothing but numbers, text, lists and tables in it.");
}

void MarshalInput::refuse_type(size_t start, uint8_t type) {
  refuse_at(start, "the value", fmt::format("has the unknown type {:#04x}", type));
}

}  // namespace biopsy
