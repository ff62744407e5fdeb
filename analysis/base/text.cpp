#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

namespace biopsy {
namespace {

uint32_t decode(std::string_view character) {
  const auto lead = static_cast<uint8_t>(character[0]);
  if (character.size() == 1) return lead;
  uint32_t code = lead & (0x7f >> character.size());
  for (const char next : character.substr(1)) code = code << 6 | (next & 0x3f);
  return code;
}

bool within(uint32_t code, uint32_t first, uint32_t last) {
  return code >= first && code <= last;
}

// C1 controls, line separators, direction overrides, and the two code points that XML forbids.
bool is_unprintable_beyond_ascii(uint32_t code) {
  return within(code, 0x80, 0x9f) || within(code, 0x2028, 0x202e) || within(code, 0x2066, 0x2069) ||
         within(code, 0xfffe, 0xffff);
}

// The main blocks only: the C library's answer would depend on the debugger's locale.
size_t columns_of(uint32_t code) {
  if (within(code, 0x300, 0x36f) || within(code, 0x200b, 0x200f) || within(code, 0xfe00, 0xfe0f)) {
    return 0;
  }
  const bool wide = within(code, 0x1100, 0x115f) || within(code, 0x2e80, 0xa4cf) ||
                    within(code, 0xac00, 0xd7a3) || within(code, 0xf900, 0xfaff) ||
                    within(code, 0xff00, 0xff60) || within(code, 0x1f300, 0x1faff) ||
                    within(code, 0x20000, 0x3fffd);
  return wide ? 2 : 1;
}

// Takes one character, or one stray byte, off the front.
std::string_view take_character(std::string_view& text) {
  const std::string_view character = text.substr(0, std::max<size_t>(1, utf8_length(text)));
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
  }
  const uint32_t code = decode(text.substr(0, length));
  const uint32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  return within(code, least, 0x10ffff) && !within(code, 0xd800, 0xdfff) ? length : 0;
}

std::string printable(std::string_view untrusted) {
  std::string text;
  text.reserve(untrusted.size());
  while (!untrusted.empty()) {
    const std::string_view character = take_character(untrusted);
    const uint32_t code = decode(character);
    if (character.size() > 1 && is_unprintable_beyond_ascii(code)) {
      text += fmt::format("\\u{:04x}", code);
    } else if (character.size() > 1 || within(code, 0x20, 0x7e)) {
      text += character;
    } else if (code == '\n' || code == '\r' || code == '\t') {
      text += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else {
      text += fmt::format("\\x{:02x}", code);
    }
  }
  return text;
}

size_t display_width(std::string_view printable_text) {
  size_t width = 0;
  while (!printable_text.empty()) width += columns_of(decode(take_character(printable_text)));
  return width;
}

std::string shorten(std::string_view text, size_t characters) {
  std::string_view rest = text;
  for (size_t kept = 1; kept < characters && !rest.empty(); ++kept) take_character(rest);
  const size_t kept_bytes = text.size() - rest.size();
  take_character(rest);
  return rest.empty() ? std::string(text) : std::string(text.substr(0, kept_bytes)) + "…";
}

std::string_view prefix_of(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return text;
  for (int step = 0; step < 3 && bytes > 0 && (text[bytes] & 0xc0) == 0x80; ++step) --bytes;
  return text.substr(0, bytes);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) text += separator;
    text += piece;
  }
  return text;
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace biopsy
