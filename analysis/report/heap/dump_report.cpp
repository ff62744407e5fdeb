#include "report/heap/dump_report.h"

#include <fmt/core.h>

#include "base/numbers.h"

namespace biopsy {

Document HeapDumpReport::document() const {
  Paragraph text{{fmt::format("Wrote {} ({}) to {}.", format_count(dump_.objects, "object"),
                              format_bytes(dump_.bytes), dump_.file)}};
  if (dump_.pause > Duration()) {
    text.lines.emplace_back("The process was paused for " + format_duration(dump_.pause) + ".");
  }
  return {text};
}

void HeapDumpReport::write_json(JsonWriter& json) const {
  json.field("file", dump_.file).field("objects", dump_.objects);
  json.field("pause_ms", in_milliseconds(dump_.pause)).field("method", dump_.method);
}

}  // namespace biopsy
