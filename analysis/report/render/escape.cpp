#include "report/render/escape.h"

#include <fmt/core.h>

#include <initializer_list>

#include "base/text.h"

namespace biopsy {
namespace {

struct Replacement {
  char character;
  std::string_view spelling;
};

std::string replaced(std::string_view untrusted, std::initializer_list<Replacement> replacements) {
  std::string text;
  for (const char character : printable(untrusted)) {
    std::string_view spelling(&character, 1);
    for (const Replacement& each : replacements) {
      if (each.character == character) spelling = each.spelling;
    }
    text += spelling;
  }
  return text;
}

bool is_one_of(std::string_view characters, char character) {
  return characters.find(character) != std::string_view::npos;
}

// The C library's answer would depend on the debugger's locale.
bool is_letter_or_digit(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Whether `character` could be Markdown's, between these two parts of a line.
bool is_markup(std::string_view before, char character, std::string_view after) {
  if (is_one_of("\\`*[]|~$", character)) return true;
  if (before.empty()) return is_one_of("#-+=_", character);
  if (character == '_') {
    return after.empty() || !is_letter_or_digit(before.back()) || !is_letter_or_digit(after[0]);
  }
  const bool closes_heading = character == '#' && after.empty();
  const bool makes_link = (character == ':' && after.starts_with("//")) ||
                          (character == '.' && before.ends_with("www"));
  const bool starts_list = is_one_of(".)", character) && (after.empty() || after[0] == ' ') &&
                           before.find_first_not_of("0123456789") == std::string_view::npos;
  return closes_heading || makes_link || starts_list;
}

}  // namespace

std::string xml_escaped(std::string_view untrusted) {
  return replaced(untrusted,
                  {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}});
}

std::string dot_label(const std::vector<std::string>& untrusted_lines) {
  std::vector<std::string> lines;
  lines.reserve(untrusted_lines.size());
  for (const std::string& line : untrusted_lines) {
    // Graphviz reads entities even in a plain string.
    lines.push_back(replaced(line, {{'\\', "\\\\"}, {'"', "\\\""}, {'&', "&amp;"}}));
  }
  return '"' + join(lines, "\\n") + '"';
}

// Mermaid reads HTML, Markdown, icons and formulas inside a label, so nearly all punctuation
// becomes a character code.
std::string mermaid_label(const std::vector<std::string>& untrusted_lines) {
  std::string label = "\"";
  for (const std::string& line : untrusted_lines) {
    if (&line != untrusted_lines.data()) label += "<br>";
    for (const char c : printable(line)) {
      const auto byte = static_cast<unsigned char>(c);
      const bool is_safe = byte >= 0x80 || is_letter_or_digit(c) || is_one_of(" ,./", c);
      label += is_safe ? std::string(1, c) : fmt::format("#{};", static_cast<int>(byte));
    }
  }
  return label + '"';
}

std::string markdown_escaped(std::string_view untrusted) {
  const std::string safe =
      replaced(trim(untrusted), {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}});
  const std::string_view line = safe;
  std::string text;
  for (size_t at = 0; at < line.size(); ++at) {
    if (is_markup(line.substr(0, at), line[at], line.substr(at + 1))) text += '\\';
    text += line[at];
  }
  return text;
}

}  // namespace biopsy
