#include "heap/dump_format/framed_dump.h"

#include <fmt/core.h>

#include <utility>

#include "heap/dump_format/record.h"

namespace biopsy::dump_format {
namespace {

constexpr size_t kEnoughOfALine = 64;  // for the address and the type

bool is_object(std::string_view line_start) {
  const auto has = [&](std::string_view part) { return line_start.find(part) != line_start.npos; };
  return line_start.starts_with(R"({"address":)") && !has(R"("type":"NONE")") &&
         !has(R"("type":"SHAPE")");
}

}  // namespace

void FramedDump::write_root(std::string_view name) {
  out_.write(fmt::format(R"({{"type":"ROOT", "root":"{}", "references":[]}})"
                         "\n",
                         name));
}

uint64_t FramedDump::finish() {
  write_root(kLastRoot);
  return objects_;
}

void FramedDump::write(std::string_view bytes) {
  if (!std::exchange(has_begun_, true)) write_root(kFirstRoot);
  out_.write(bytes);
  for (;;) {
    const size_t end = bytes.find('\n');
    line_start_ += bytes.substr(0, std::min(end, kEnoughOfALine - line_start_.size()));
    if (end == std::string_view::npos) return;
    if (is_object(line_start_)) ++objects_;
    line_start_.clear();
    bytes.remove_prefix(end + 1);
  }
}

}  // namespace biopsy::dump_format
