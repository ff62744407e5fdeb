#include "report/escape.h"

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

std::string folded_frame(std::string_view untrusted) {
  return replaced(untrusted, {{';', "\\x3b"}});
}

}  // namespace biopsy
