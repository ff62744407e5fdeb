#include "report/heap/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "heap/graph/vocabulary.h"
#include "heap/names/object_names.h"
#include "heap/queries/root_path.h"
#include "heap/queries/search.h"

namespace biopsy {
namespace {

void drop_empty_columns(Table& table) {
  for (auto column = static_cast<ptrdiff_t>(table.columns.size()) - 1; column >= 0; --column) {
    const auto is_empty = [&](const auto& row) { return row[column].lines[0].text.empty(); };
    if (!std::all_of(table.rows.begin(), table.rows.end(), is_empty)) continue;
    table.columns.erase(table.columns.begin() + column);
    for (std::vector<Cell>& row : table.rows) row.erase(row.begin() + column);
  }
}

}  // namespace

std::string describe_reference(std::string name, bool is_guess) {
  if (is_guess) name += name.empty() ? "(guess)" : " (guess)";
  return name;
}

std::string HeapObjects::site_of(NodeId node) const {
  const AllocationSite& site = graph().sites()[graph().site(node)];
  std::string text = site.line == 0 ? site.file : fmt::format("{}:{}", site.file, site.line);
  if (!site.method.empty()) text += (text.empty() ? "in " : " in ") + site.method;
  return text;
}

std::vector<NodeId> HeapObjects::largest(std::span<const NodeId> objects, size_t count) const {
  std::vector<NodeId> chosen(objects.begin(), objects.end());
  put_largest_first(chosen, count, graph(), tree());
  chosen.resize(std::min(count, chosen.size()));
  return chosen;
}

Via HeapObjects::via(NodeId holder, NodeId held) const {
  const EdgeNote note = note_between(graph(), holder, held);
  const std::string& name = graph().edge_name(note);
  const std::string key = name == kValueEdge ? name_by_key(graph(), holder, held) : "";
  return {key.empty() ? name : key, note.conservative != 0};
}

Table HeapObjects::table(std::span<const NodeId> objects, std::span<const Via> references) const {
  constexpr Column::Align kRight = Column::Align::kRight;
  Table table{.columns = {{"Address"},
                          {"Size", kRight},
                          {"Retained", kRight},
                          {"Type"},
                          {"Label"},
                          {"Via"},
                          {"Generation", kRight},
                          {"Allocated at"}}};
  for (size_t i = 0; i < objects.size(); ++i) {
    const NodeId node = objects[i];
    const std::string via =
        i < references.size() ? describe_reference(references[i].name, references[i].is_guess) : "";
    const uint32_t generation = graph().generation(node);
    table.rows.push_back(
        {to_string(graph().address(node)), format_bytes(graph().bytes(node)),
         tree().is_reachable(node) ? Cell(format_bytes(tree().retained(node).bytes))
                                   : Cell("unreachable", Style::kFaint),
         graph().type_name(node), graph().label(node), via,
         generation == kNoGeneration ? "" : std::to_string(generation), site_of(node)});
  }
  drop_empty_columns(table);
  return table;
}

void HeapObjects::write_fields(JsonWriter& json, NodeId node) const {
  json.field("address", graph().address(node)).field("type", graph().type_name(node));
  json.field_or_null("label", graph().label(node)).field("bytes", graph().bytes(node));
  json.field("retained_bytes", tree().retained(node).bytes);
  json.field("reachable", graph().roots_are_inferred() ? std::nullopt
                                                       : std::optional(tree().is_reachable(node)));
  const AllocationSite& site = graph().sites()[graph().site(node)];
  json.field_or_null("file", site.file).field_or_null("line", site.line);
  json.field_or_null("method", site.method);
  const uint32_t generation = graph().generation(node);
  json.field("generation", generation == kNoGeneration ? std::nullopt : std::optional(generation));
}

void HeapObjects::write_fields(JsonWriter& json, const Via& reference) {
  json.field_or_null("via", reference.name).field("conservative", reference.is_guess);
}

void HeapObjects::write_fields(JsonWriter& json, const RootSet& root) {
  json.key("address").null().field("type", "ROOT").field("label", root.name).key("via").null();
  json.field("conservative", root.conservative);
}

}  // namespace biopsy
