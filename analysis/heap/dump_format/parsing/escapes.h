#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace biopsy::dump_format {

// The bytes that the inside of a JSON string stands for; nothing if an escape is malformed.
//
// Ruby 3.0 and 3.1 write each non-ASCII byte of a name as \u00ff, a NUL and five stale bytes. Each
// such run becomes U+FFFD, so that one name is always spelled the same.
std::optional<std::string> decode_escapes(std::string_view escaped);

}  // namespace biopsy::dump_format
