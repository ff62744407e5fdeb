#include "report/heap/inspect_report.h"

#include "base/text.h"
#include "report/render/rows.h"

namespace biopsy {

Document InspectReport::document() const {
  constexpr size_t kLongestWithFields = 1000;
  const std::string place = found_.address ? " at " + to_string(found_.address) : "";
  Document document{Paragraph{
      {Line(found_.type + place, Style::kStrong),
       found_.fields.empty() ? found_.value : shorten(found_.value, kLongestWithFields)}}};
  Table table{.columns = {{found_.has_keys ? "Key" : "Field"}, {"Address"}, {"Value"}}};
  for (const NamedValue& field : found_.fields) {
    table.rows.push_back({field.name,
                          Cell(field.address ? to_string(field.address) : "", Style::kFaint),
                          field.value});
  }
  if (found_.field_count > found_.fields.size()) {
    table.rows.push_back(more_row(table, 0, found_.field_count - found_.fields.size()));
  }
  if (!table.rows.empty()) document.emplace_back(std::move(table));
  if (!found_.notes.empty())
    document.emplace_back(Paragraph{{found_.notes.begin(), found_.notes.end()}});
  return document;
}

void InspectReport::write_json(JsonWriter& json) const {
  json.field_or_null("address", found_.address).field_or_null("type", found_.type);
  json.field("value", found_.value).field("field_count", found_.field_count);
  json.objects("fields", found_.fields, [&](const NamedValue& field) {
    json.field_or_null("name", field.name).field("value", field.value);
    json.field_or_null("address", field.address);
  });
  json.strings("notes", found_.notes);
}

}  // namespace biopsy
