#include "base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

namespace biopsy {
namespace {

// Of the well-formed character that `text` starts with; negative if there is none.
utf8proc_ssize_t iterate(std::string_view text, utf8proc_int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                          static_cast<utf8proc_ssize_t>(text.size()), &code);
}

// A stray byte stands for itself.
uint32_t decode(std::string_view character) {
  utf8proc_int32_t code = 0;
  return iterate(character, code) > 0 ? code : static_cast<uint8_t>(character[0]);
}

bool within(uint32_t code, uint32_t first, uint32_t last) {
  return code >= first && code <= last;
}

// C1 controls, line separators, direction overrides, and the two code points that XML forbids.
bool is_unprintable_beyond_ascii(uint32_t code) {
  return within(code, 0x80, 0x9f) || within(code, 0x2028, 0x202e) || within(code, 0x2066, 0x2069) ||
         within(code, 0xfffe, 0xffff);
}

// Takes one character, or one stray byte, off the front.
std::string_view take_character(std::string_view& text) {
  const std::string_view character = text.substr(0, std::max<size_t>(1, utf8_length(text)));
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

size_t utf8_length(std::string_view text) {
  utf8proc_int32_t code = 0;
  return std::max<utf8proc_ssize_t>(0, iterate(text, code));
}

uint32_t first_code_point(std::string_view text) {
  return decode(text);
}

bool is_visible(uint32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category != UTF8PROC_CATEGORY_CN && category != UTF8PROC_CATEGORY_CC &&
         category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

void append_utf8(std::string& text, uint32_t code) {
  utf8proc_uint8_t bytes[4];
  text.append(bytes, bytes + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes));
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
  while (!printable_text.empty()) {
    width +=
        utf8proc_charwidth(static_cast<utf8proc_int32_t>(decode(take_character(printable_text))));
  }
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
