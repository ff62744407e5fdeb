#include "report/tracing/tracing_report.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

std::string describe_output(const TracingStatus& status) {
  if (!status.output_bytes) return status.output;
  return fmt::format("{} ({})", status.output, format_bytes(*status.output_bytes));
}

}  // namespace

void TracingReport::describe_on(std::vector<Line>& lines) const {
  lines.emplace_back(
      fmt::format("Tracing is on in {}: {}.", subject_.name, join(status_.sections, ", ")),
      Style::kStrong);
  if (!status_.output.empty()) lines.emplace_back("It goes to " + describe_output(status_) + ".");
  std::vector<std::string> limits;
  if (status_.ends_in) limits.push_back("in " + format_duration(*status_.ends_in));
  if (status_.max_bytes) limits.push_back("at " + format_bytes(*status_.max_bytes));
  lines.emplace_back(limits.empty()
                         ? "It stays on until you run: biopsy tracing off" + subject_.selection
                         : fmt::format("It ends by itself {}, or sooner with: biopsy tracing off{}",
                                       join(limits, " or "), subject_.selection));
}

void TracingReport::describe_off(std::vector<Line>& lines) const {
  lines.emplace_back(fmt::format("Tracing is off in {}.", subject_.name), Style::kStrong);
  if (status_.output.empty()) return;
  if (occasion_ == Occasion::kStatus) {
    lines.emplace_back("It would go to " + describe_output(status_) + ".");
    return;
  }
  lines.emplace_back("It went to " + describe_output(status_) + ".");
  if (status_.output_bytes.value_or(0) > 0 && status_.output.starts_with('/')) {
    lines.emplace_back("Next: biopsy tracing report " + status_.output);
  }
}

Document TracingReport::document() const {
  Document document = dump_ ? HeapDumpReport(*dump_).document() : Document();
  Paragraph text;
  if (!status_.available) {
    text.lines.emplace_back(fmt::format("There is no tracing to switch in {}.", subject_.name),
                            Style::kStrong);
    text.lines.emplace_back(status_.why_not);
  } else if (status_.sections.empty()) {
    describe_off(text.lines);
  } else {
    describe_on(text.lines);
  }
  if (status_.pause > Duration()) {
    text.lines.emplace_back(
        fmt::format("Switching paused it for {}.", format_duration(status_.pause)));
  }
  for (const std::string& note : status_.notes) text.lines.emplace_back(note);
  document.emplace_back(std::move(text));
  return document;
}

void TracingReport::write_json(JsonWriter& json) const {
  json.field("available", status_.available).field_or_null("why_not", status_.why_not);
  json.strings("sections", status_.sections);
  json.field_or_null("output", status_.output).field("output_bytes", status_.output_bytes);
  json.field("ends_in_ms",
             status_.ends_in ? std::optional(in_milliseconds(*status_.ends_in)) : std::nullopt);
  json.field("max_bytes", status_.max_bytes).strings("notes", status_.notes);
  json.field("pause_ms", in_milliseconds(status_.pause));
  if (dump_) json.key("dump").object([&] { HeapDumpReport(*dump_).write_json(json); });
}

}  // namespace biopsy
