#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace biopsy::dump_format {

// The bytes that the inside of a JSON string stands for; nothing if an escape is malformed.
//
// Ruby 3.0 and 3.1 write each non-ASCII byte of a name as \u00ff, a NUL and five stale bytes. Each
// such run becomes U+FFFD, so that one name is always spelled the same.
std::optional<std::string> decode_escapes(std::string_view escaped, int radix = 16);

// Ruby 2.7 writes the control characters of a string's value in decimal, as \u0027 for an escape.
// Gives the radix that the value itself proves, or nothing if both fit and disagree.
std::optional<int> radix_of_escapes(std::string_view escaped);

}  // namespace biopsy::dump_format
