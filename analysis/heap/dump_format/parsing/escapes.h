#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace biopsy::dump_format {

// What a backslash and this letter stand for; 0 if they are no whole escape.
inline char simple_escape(char letter) {
  static constexpr std::array<char, 256> kBytes = [] {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    std::array<char, 256> bytes{};
    for (size_t i = 0; i < kLetters.size(); ++i) bytes[kLetters[i]] = "\"\\/\b\f\n\r\t"[i];
    return bytes;
  }();
  return kBytes[static_cast<unsigned char>(letter)];
}

// The bytes that the inside of a JSON string stands for; nothing if an escape is malformed.
//
// Ruby 3.0 and 3.1 write each non-ASCII byte of a name as \u00ff, a NUL and five stale bytes. Each
// such run becomes U+FFFD, so that one name is always spelled the same.
std::optional<std::string> decode_escapes(std::string_view escaped, int radix = 16);

// Ruby 2.7 writes the control characters of a string's value in decimal, as \u0027 for an escape.
// Gives the radix that the value itself proves, or nothing if both fit and disagree.
std::optional<int> radix_of_escapes(std::string_view escaped);

}  // namespace biopsy::dump_format
