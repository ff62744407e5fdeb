#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

// Each of these takes raw bytes and applies printable() first.

// For the text of an XML or HTML element, or a quoted attribute.
std::string xml_escaped(std::string_view untrusted);

// A DOT string, with its quotes, that shows one line for each of `untrusted_lines`. Not for the
// "record" shapes, which give more characters a meaning.
std::string dot_label(const std::vector<std::string>& untrusted_lines);

// One frame of a folded stack. The format has no escapes, so a semicolon is spelled \x3b.
std::string folded_frame(std::string_view untrusted);

}  // namespace biopsy
