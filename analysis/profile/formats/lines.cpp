#include "profile/formats/lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {

std::optional<std::string_view> Lines::next() {
  while (!rest_.empty()) {
    const auto end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(rest_.begin(), end);
    rest_.remove_prefix(line.size());
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++number_;
    line_ = trim(line);
    if (!line_.empty()) return line_;
  }
  return std::nullopt;
}

std::string Lines::quoted() const {
  constexpr size_t kShown = 40;
  return fmt::format("line {} (\"{}\")", number_,
                     shorten(printable(prefix_of(line_, kShown * 5)), kShown));
}

void Lines::fail(std::string_view problem) const {
  throw Error(fmt::format("{} {}", quoted(), problem));
}

}  // namespace biopsy
