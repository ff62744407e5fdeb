#include "heap/dump_format/redactor.h"

#include <algorithm>

namespace biopsy::dump_format {
namespace {

// Ruby escapes a value properly, and writes it before the fields that it does not.
void append_without_value(std::string_view line, std::string& kept) {
  constexpr std::string_view kKey = R"(, "value":")";
  const size_t start = line.find(kKey);
  kept += line.substr(0, start);
  if (start == line.npos) return;
  size_t end = start + kKey.size();
  while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
  kept += line.substr(std::min(end + 1, line.size() - 1));
}

}  // namespace

void Redactor::write(std::string_view bytes) {
  std::string kept;
  for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
    append_without_value(unfinished_line_ += bytes.substr(0, end + 1), kept);
    unfinished_line_.clear();
  }
  unfinished_line_ += bytes;
  out_.write(kept);
}

}  // namespace biopsy::dump_format
