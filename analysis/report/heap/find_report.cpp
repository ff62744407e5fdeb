#include "report/heap/find_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/numbers.h"
#include "base/text.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

std::string unknown_type(const std::string& type, const std::vector<std::string>& known) {
  constexpr size_t kMostSuggestions = 5;
  const auto unspaced = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  const std::string wanted = unspaced(type);
  std::vector<std::string> similar;
  for (const std::string& name : known) {
    if (strcasestr(unspaced(name).c_str(), wanted.c_str()) != nullptr) similar.push_back(name);
  }
  std::stable_sort(similar.begin(), similar.end(),
                   [](const auto& a, const auto& b) { return a.size() < b.size(); });
  similar.resize(std::min(similar.size(), kMostSuggestions));
  return fmt::format("No object has the type {}.{}", type,
                     similar.empty() ? "" : " Similar: " + join(similar, ", "));
}

bool has_class_named(const HeapGraph& graph, std::string_view name) {
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.kind(node) == ObjectKind::kClass && graph.text(node) == name) return true;
  }
  return false;
}

}  // namespace

uint64_t HeapFindReport::total_bytes() const {
  uint64_t bytes = 0;
  for (const NodeId node : matches_.objects) bytes += heap_.graph().bytes(node);
  return bytes;
}

Paragraph HeapFindReport::caveats() const {
  Paragraph text;
  const std::vector<std::string>& known = heap_.graph().type_names();
  for (const std::string& type : query_.types) {
    if (std::count(known.begin(), known.end(), type) == 0) {
      text.lines.emplace_back(unknown_type(type, known));
      if (has_class_named(heap_.graph(), type)) {
        text.lines.emplace_back(
            fmt::format("For the class or module itself, give --name {}.", type));
      }
    }
  }
  const auto add = [&](uint64_t count, std::string_view noun, std::string_view reason) {
    if (count == 0) return;
    text.lines.emplace_back(fmt::format("Not searched: {} {}.", format_count(count, noun), reason));
  };
  add(matches_.strings_without_content, "string",
      "whose content the dump omits (in Ruby, non-ASCII and shared ones)");
  add(matches_.cut_strings.size(), "long string", "past their start, since the file has changed");
  add(matches_.untraced_objects, "object", "allocated while tracing was off");
  add(heap_.skipped_lines(), "line", "that could not be read");
  return text;
}

Document HeapFindReport::document() const {
  const size_t count = matches_.objects.size();
  Document document{
      Paragraph{{count == 0 ? "No object matches."
                            : fmt::format("{}, {} in all", format_count(count, "object"),
                                          format_bytes(total_bytes()))}}};
  const std::vector<NodeId> shown = heap_.largest(matches_.objects, rows_.value_or(kDefaultRows));
  if (!shown.empty()) {
    Table table = heap_.table(shown);
    if (count > shown.size()) table.rows.push_back(more_row(table, 0, count - shown.size()));
    document.emplace_back(std::move(table));
  }
  if (Paragraph text = caveats(); !text.lines.empty()) document.emplace_back(std::move(text));
  return document;
}

void HeapFindReport::write_json(JsonWriter& json) const {
  json.key("total").object(
      [&] { json.field("objects", matches_.objects.size()).field("bytes", total_bytes()); });
  json.key("not_searched").object([&] {
    json.field("strings_without_content", matches_.strings_without_content);
    json.field("cut_strings", matches_.cut_strings.size());
    json.field("untraced_objects", matches_.untraced_objects);
  });
  json.field("skipped_lines", heap_.skipped_lines());
  json.objects("objects", heap_.largest(matches_.objects, rows_.value_or(SIZE_MAX)),
               [&](NodeId node) { heap_.write_fields(json, node); });
}

}  // namespace biopsy
