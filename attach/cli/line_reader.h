#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace biopsy {

// Lines of standard input, with a prompt, editing and history where it is a terminal.
class LineReader {
 public:
  LineReader();
  LineReader(const LineReader&) = delete;
  ~LineReader();

  // Nothing at the end of the input. Ctrl-C on a terminal gives an empty line.
  std::optional<std::string> read(std::string_view prompt);

 private:
  class Editor;
  std::unique_ptr<Editor> editor_;
};

}  // namespace biopsy
