#include "ruby/values/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace biopsy::ruby {
namespace {

// Ruby's built-in encodings have fixed numbers.
enum Encoding : uint8_t {
  kBinary,
  kUtf8,
  kUtf16Big = 3,
  kUtf16Little,
  kUtf32Big,
  kUtf32Little,
  kEucJapanese = 10,
  kWindowsJapanese,
};

bool is_unicode(uint32_t encoding) {
  return encoding == kUtf8 || (encoding >= kUtf16Big && encoding <= kUtf32Little);
}

struct Character {
  uint32_t code = 0;
  size_t bytes = 1;
  bool is_valid = true;
};

uint32_t unit_of(std::string_view text, size_t bytes, bool is_big_endian) {
  uint32_t unit = 0;
  for (size_t at = 0; at < bytes; ++at) {
    unit = unit << 8 | static_cast<uint8_t>(text[is_big_endian ? at : bytes - 1 - at]);
  }
  return unit;
}

Character wide_character(std::string_view text, uint32_t encoding) {
  const size_t width = encoding >= kUtf32Big ? 4 : 2;
  const bool is_big = encoding == kUtf16Big || encoding == kUtf32Big;
  if (text.size() < width) return {.bytes = text.size(), .is_valid = false};
  const uint32_t unit = unit_of(text, width, is_big);
  if (unit >> 11 != 0x1b) return {unit, width, unit <= 0x10ffff};
  const uint32_t low = width == 2 && text.size() >= 4 ? unit_of(text.substr(2), 2, is_big) : 0;
  if (unit >> 10 != 0x36 || low >> 10 != 0x37) return {.bytes = width, .is_valid = false};
  return {0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff), 4};
}

// In an encoding that is not built in, each byte counts as a character.
Character first_character(std::string_view text, uint32_t encoding) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (encoding == kUtf8) {
    const size_t bytes = utf8_length(text);
    return bytes == 0 ? Character{.is_valid = false} : Character{first_code_point(text), bytes};
  }
  if (is_unicode(encoding)) return wide_character(text, encoding);
  size_t bytes = 1;
  if (encoding == kEucJapanese && (lead > 0xa0 || lead == 0x8e)) bytes = 2;
  if (encoding == kEucJapanese && lead == 0x8f) bytes = 3;
  if (encoding == kWindowsJapanese && lead > 0x80 && (lead < 0xa0 || lead >= 0xe0)) bytes = 2;
  if (bytes > text.size()) return {.is_valid = false};
  return {unit_of(text, bytes, true), bytes};
}

std::string escaped(uint32_t code, uint32_t encoding) {
  constexpr std::string_view kControls = "\n\r\t\f\v\b\a\x1b";
  if (const size_t at = code < 0x20 ? kControls.find(static_cast<char>(code)) : kControls.npos;
      at != kControls.npos) {
    return {'\\', "nrtfvbae"[at]};
  }
  if (!is_unicode(encoding)) {
    return code > 0xff ? fmt::format("\\x{{{:X}}}", code) : fmt::format("\\x{:02X}", code);
  }
  return code > 0xffff ? fmt::format("\\u{{{:X}}}", code) : fmt::format("\\u{:04X}", code);
}

bool is_operator(std::string_view name) {
  static const std::vector<std::string_view> kAll =
      split("+ - * / % ** == === != =~ !~ ! < <= > >= <=> << >> & | ^ ~ +@ -@ [] []= `", ' ');
  return std::ranges::count(kAll, name) > 0;
}

bool is_method_name(std::string_view name, std::string_view endings) {
  if (!name.empty() && endings.find(name.back()) != endings.npos) name.remove_suffix(1);
  return is_identifier(name);
}

std::string quoted(const std::string& name) {
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  return string_literal({name, name.size(), is_ascii ? kBinary : kUtf8});
}

struct Magnitude {
  std::vector<uint32_t> digits;  // the least first
  bool is_negative = false;
  uint64_t count = 0;
};

Magnitude magnitude_of(const Objects& objects, Address value) {
  constexpr uint64_t kMostDigits = 512;
  if (objects.type_of(value) != ValueType::kBigInteger) throw UnreadableMemory(value);
  const uint64_t flags = objects.number(value, 0);
  const bool is_inside = (flags >> 14 & 1) != 0;
  Magnitude number{.is_negative = (flags >> 13 & 1) == 0,
                   .count = is_inside ? flags >> 15 & 0x1ff : objects.number(value, 16)};
  number.digits.resize(number.count <= kMostDigits ? number.count : 0);
  objects.memory().read_exactly(is_inside ? value + 16 : objects.pointer(value, 24),
                                std::as_writable_bytes(std::span(number.digits)));
  return number;
}

constexpr uint32_t kBillion = 1'000'000'000;

// Gives the remainder.
uint32_t divide_by_billion(std::vector<uint32_t>& digits) {
  uint64_t rest = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    rest = rest << 32 | *digit;
    *digit = static_cast<uint32_t>(rest / kBillion);
    rest %= kBillion;
  }
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  return static_cast<uint32_t>(rest);
}

// Of a number of nanoseconds, which is a Rational where a Float gave it.
long double as_real(const Objects& objects, Address value, bool may_be_rational = true) {
  if (const auto small = small_integer(value)) return static_cast<long double>(*small);
  if (may_be_rational && objects.type_of(value) == ValueType::kRational) {
    return as_real(objects, objects.pointer(value, 16), false) /
           as_real(objects, objects.pointer(value, 24), false);
  }
  const Magnitude number = magnitude_of(objects, value);
  long double sum = 0;
  for (auto digit = number.digits.rbegin(); digit != number.digits.rend(); ++digit) {
    sum = std::ldexp(sum, 32) + *digit;
  }
  return number.is_negative ? -sum : sum;
}

}  // namespace

std::string string_literal(const ValueReader::Text& text) {
  const bool is_cut = text.bytes.size() < text.length;
  std::string out = "\"";
  for (std::string_view rest = text.bytes; !rest.empty();) {
    const auto [code, bytes, is_valid] = first_character(rest, text.encoding);
    const std::string_view own = rest.substr(0, bytes);
    if (!is_valid && is_cut && rest.size() < 4) break;
    rest.remove_prefix(bytes);
    if (!is_valid) {
      for (const char byte : own) out += fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
    } else if (code >= 0x20 && code < 0x7f) {
      const uint32_t next = rest.empty() ? 0 : first_character(rest, text.encoding).code;
      const bool interpolates = code == '#' && (next == '{' || next == '$' || next == '@');
      if (code == '"' || code == '\\' || interpolates) out += '\\';
      out += static_cast<char>(code);
    } else if (text.encoding == kUtf8 && is_visible(code)) {
      out += own;
    } else {
      out += escaped(code, text.encoding);
    }
  }
  return out + (is_cut ? "…\"" : "\"");
}

bool is_identifier(std::string_view name) {
  const auto is_letter = [](unsigned char c) {
    return c == '_' || c > 127 || std::isalnum(c) != 0;
  };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, is_letter) && printable(name) == name;
}

std::string symbol_literal(const std::string& name) {
  const size_t sigils = name.starts_with("@@") ? 2 : (name.find_first_of("@$") == 0 ? 1 : 0);
  const bool is_plain =
      sigils > 0 ? is_identifier(name.substr(sigils)) : is_method_name(name, "?!=");
  return ":" + (is_plain || is_operator(name) ? name : quoted(name));
}

std::string symbol_as_key(const std::string& name) {
  return (is_method_name(name, "?!") ? name : quoted(name)) + ":";
}

std::string float_literal(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  std::string text = fmt::format("{}", number);
  // Ruby turns to an exponent one digit sooner, if the number is whole.
  if (std::abs(number) >= 1e15 && text.find_first_of(".e") == text.npos) {
    text.erase(text.find_last_not_of('0') + 1);
    const size_t point = number < 0 ? 2 : 1;
    if (text.size() > point) text.insert(point, ".");
    text += "e+15";
  }
  if (text.find('.') == text.npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string integer_literal(const Objects& objects, Address value) {
  if (const auto small = small_integer(value)) return std::to_string(*small);
  Magnitude number = magnitude_of(objects, value);
  if (number.digits.empty()) return fmt::format("#<Integer of {} bytes>", number.count * 4);
  std::string text;
  while (!number.digits.empty()) {
    const uint32_t group = divide_by_billion(number.digits);
    text.insert(0, fmt::format("{:0{}}", group, number.digits.empty() ? 1 : 9));
  }
  return number.is_negative ? "-" + text : text;
}

// It holds its nanoseconds since 1970, its parts, and then bit fields, which Ruby 3.3 unpacked.
std::string time_literal(const ValueReader& reader, Address time) {
  constexpr uint32_t kUtc = 1;
  constexpr uint32_t kFixedOffset = 2;
  constexpr long double kLatest = 1e19L;  // as far as each nanosecond can be told apart
  const Objects& objects = reader.objects();
  const Address data = objects.data(time);
  const uint32_t bits = reader.ruby().is_at_least(3, 3) ? objects.number<uint32_t>(data, 44) >> 11
                                                        : objects.number<uint8_t>(data, 45);
  const uint32_t zone = bits & 7;
  const bool has_offset = zone == kFixedOffset || (zone != kUtc && (bits & 8) != 0);
  const int64_t offset = has_offset ? small_integer(objects.pointer(data, 24)).value_or(0) : 0;

  const long double nanoseconds = std::floor(as_real(objects, objects.pointer(data, 0)));
  if (!(std::abs(nanoseconds) < kLatest) || std::abs(offset) > 86400) return "#<Time>";
  auto fraction = static_cast<int64_t>(std::fmod(nanoseconds, kBillion));
  if (fraction < 0) fraction += kBillion;
  const time_t seconds = std::llround((nanoseconds - fraction) / kBillion) + offset;
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::string text = fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:09}", parts.tm_year + 1900,
                                 parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min,
                                 parts.tm_sec, fraction);
  text.erase(text.find_last_not_of('0') + (fraction == 0 ? 0 : 1));
  if (!has_offset) return text + " UTC";
  const int64_t away = std::abs(offset);
  text += fmt::format(" {}{:02}{:02}", offset < 0 ? '-' : '+', away / 3600, away / 60 % 60);
  return away % 60 == 0 ? text : text + fmt::format("{:02}", away % 60);
}

}  // namespace biopsy::ruby
