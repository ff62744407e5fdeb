#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t utf8_length(std::string_view text);

// Of a well-formed character.
uint32_t first_code_point(std::string_view text);

// Whether Unicode has it as a letter, a sign or a space: it is assigned, and no control or line
// break.
bool is_visible(uint32_t code);

void append_utf8(std::string& text, uint32_t code);

// Files that were joined may have one at the start of any line.
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Valid UTF-8 on one line that cannot steer a terminal: control characters, direction overrides
// and stray bytes are spelled out as \n, \x1b or \u202e.
std::string printable(std::string_view untrusted);

// The terminal columns that printable text takes.
size_t display_width(std::string_view printable_text);

// At most `characters` characters, the last being "…" if any were cut.
std::string shorten(std::string_view text, size_t characters);

// At most `bytes` bytes, without cutting a UTF-8 character in two.
std::string_view prefix_of(std::string_view text, size_t bytes);

std::string_view trim(std::string_view text);

// The pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// What follows the last slash.
std::string_view base_name(std::string_view path);

}  // namespace biopsy
