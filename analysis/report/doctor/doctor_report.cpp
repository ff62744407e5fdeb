#include "report/doctor/doctor_report.h"

namespace biopsy {
namespace {

void add_section(Document& document, const std::string& heading, const char* topics,
                 const char* verdicts, const std::vector<Finding>& findings) {
  if (findings.empty()) return;
  Table table{{{topics}, {verdicts}, {"Detail"}}};
  for (const Finding& finding : findings) {
    Cell detail(finding.detail);
    if (!finding.fix.empty()) detail.lines.emplace_back("Fix: " + finding.fix, Style::kStrong);
    table.rows.push_back({finding.topic, finding.is_fine ? Cell("yes") : Cell("no", Style::kAlarm),
                          std::move(detail)});
  }
  document.emplace_back(Heading{heading});
  document.emplace_back(std::move(table));
}

}  // namespace

Document DoctorReport::document() const {
  Document document;
  add_section(document, "This machine", "Check", "Fine", checkup_.host);
  add_section(document, "The target, " + checkup_.target, "Check", "Fine", checkup_.facts);
  add_section(document, "Commands on it", "Command", "Works", checkup_.commands);
  return document;
}

void DoctorReport::write_json(JsonWriter& json) const {
  const auto write = [&](const char* list, const char* topic, const char* verdict,
                         const std::vector<Finding>& findings) {
    json.objects(list, findings, [&](const Finding& finding) {
      json.field(topic, finding.topic).field(verdict, finding.is_fine);
      json.field("detail", finding.detail).field_or_null("fix", finding.fix);
    });
  };
  json.field_or_null("runtime", checkup_.runtime).field_or_null("version", checkup_.version);
  write("host", "check", "ok", checkup_.host);
  write("target", "check", "ok", checkup_.facts);
  write("commands", "command", "works", checkup_.commands);
}

}  // namespace biopsy
