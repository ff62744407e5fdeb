#include "heap/dump_format/parsing/escapes.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::dump_format {
namespace {

constexpr std::string_view kGarbledByte("\\u00ff\0", 7);
constexpr size_t kStaleBytes = 5;
constexpr uint32_t kReplacement = 0xfffd;

std::optional<uint32_t> take_code_unit(std::string_view& rest, int radix) {
  if (!rest.starts_with("\\u") || rest.size() < 6) return std::nullopt;
  const auto unit = parse_unsigned(rest.substr(2, 4), radix);
  if (unit) rest.remove_prefix(6);
  return unit;
}

std::optional<uint32_t> take_escape(std::string_view& rest, int radix) {
  if (rest.size() < 2) return std::nullopt;
  if (const char simple = simple_escape(rest[1])) {
    rest.remove_prefix(2);
    return simple;
  }
  if (rest.starts_with(kGarbledByte)) {
    rest.remove_prefix(std::min(rest.size(), kGarbledByte.size() + kStaleBytes));
    return kReplacement;
  }
  const auto high = take_code_unit(rest, radix);
  if (!high || *high < 0xd800 || *high > 0xdfff) return high;
  std::string_view after = rest;
  const uint32_t low = take_code_unit(after, radix).value_or(0);
  if (*high >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return kReplacement;
  rest = after;
  return 0x10000 + ((*high - 0xd800) << 10) + (low - 0xdc00);
}

}  // namespace

std::optional<std::string> decode_escapes(std::string_view escaped, int radix) {
  std::string text;
  text.reserve(escaped.size());
  for (size_t slash = 0; (slash = escaped.find('\\')) != escaped.npos;) {
    text += escaped.substr(0, slash);
    escaped.remove_prefix(slash);
    const auto code = take_escape(escaped, radix);
    if (!code) return std::nullopt;
    append_utf8(text, *code);
  }
  text += escaped;
  return text;
}

// No Ruby escapes a printable character, and none writes \n, \f or \r as a number.
std::optional<int> radix_of_escapes(std::string_view escaped) {
  std::optional<int> radix = 16;
  for (size_t at = 0; (at = escaped.find('\\', at)) != escaped.npos; at += 2) {
    if (!escaped.substr(at).starts_with("\\u")) continue;
    const auto number = parse_unsigned(escaped.substr(at + 2, 4));
    if (!number || *number > 31 || *number == 10 || *number == 12 || *number == 13) return 16;
    if (*number >= 20) return 10;
    if (*number > 10) radix.reset();
  }
  return radix;
}

}  // namespace biopsy::dump_format
