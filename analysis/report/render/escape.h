#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

// One function for each format; JSON's is json_quoted(), and plain text's is printable(). Each of
// these takes raw bytes and applies printable() first.

// For the text of an XML or HTML element, or a quoted attribute.
std::string xml_escaped(std::string_view untrusted);

// A DOT string, with its quotes, that shows one line for each of `untrusted_lines`. Not for the
// "record" shapes, which give more characters a meaning.
std::string dot_label(const std::vector<std::string>& untrusted_lines);

// The same for Mermaid.
std::string mermaid_label(const std::vector<std::string>& untrusted_lines);

// One line of GitHub's Markdown, for a heading, a paragraph or a cell. Outer blanks are dropped.
std::string markdown_escaped(std::string_view untrusted);

}  // namespace biopsy
