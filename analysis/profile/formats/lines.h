#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace biopsy {

// The lines of a text that are not blank, trimmed, whichever way they end.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  std::optional<std::string_view> next();

  // The number and the start of the last line given: line 2 ("a;c").
  std::string quoted() const;

  // Throws an Error with that before `problem`: "has no count".
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  std::string_view rest_;
  std::string_view line_;
  size_t number_ = 0;
};

}  // namespace biopsy
