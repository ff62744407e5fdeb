#include "report/heap/graph_report.h"

#include <fmt/core.h>

#include <map>

#include "base/numbers.h"
#include "report/render/diagram.h"

namespace biopsy {
namespace {

using Stroke = Diagram::Stroke;

Diagram::Box box_of(const HeapObjects& heap, const Neighbourhood::Member& member) {
  const HeapGraph& graph = heap.graph();
  const NodeId node = member.node;
  const auto more = [](uint64_t count, std::string_view noun) {
    return count == 0 ? "" : "… " + format_count(count, noun);
  };
  Diagram::Box box{{
      graph.type_name(node),
      graph.label(node),
      to_string(graph.address(node)),
      format_bytes(graph.bytes(node)) +
          (heap.tree().is_reachable(node)
               ? ", retains " + format_bytes(heap.tree().retained(node).bytes)
               : ", unreachable"),
      heap.site_of(node),
      more(member.more_referrers, "more referrer"),
      more(member.more_references, "more reference"),
  }};
  std::erase(box.lines, "");
  return box;
}

Stroke stroke_of(bool conservative, bool on_path) {
  return conservative ? Stroke::kDashed : on_path ? Stroke::kThick : Stroke::kPlain;
}

Diagram draw(const HeapObjects& heap, const Neighbourhood& around) {
  Diagram diagram;
  std::map<NodeId, size_t> boxes;
  for (const Neighbourhood::Member& member : around.members) {
    boxes[member.node] = diagram.boxes.size();
    diagram.boxes.push_back(box_of(heap, member));
  }
  diagram.boxes.front().look = Diagram::Look::kFocus;
  for (const Neighbourhood::Reference& each : around.references) {
    diagram.arrows.push_back({boxes.at(each.from), boxes.at(each.to),
                              heap.graph().edge_name(each.note),
                              stroke_of(each.note.conservative != 0, each.on_path)});
  }
  std::map<const RootSet*, size_t> root_boxes;
  for (const Neighbourhood::Root& root : around.roots) {
    const auto [entry, is_new] = root_boxes.try_emplace(root.set, diagram.boxes.size());
    if (is_new) diagram.boxes.push_back({{"root", root.set->name}, Diagram::Look::kRoot});
    diagram.arrows.push_back(
        {entry->second, boxes.at(root.to), "", stroke_of(root.set->conservative, root.on_path)});
  }
  return diagram;
}

}  // namespace

Document HeapGraphReport::document() const {
  std::vector<NodeId> objects;
  for (const Neighbourhood::Member& member : around_.members) objects.push_back(member.node);
  const auto address = [&](NodeId node) { return to_string(heap_.graph().address(node)); };
  std::map<NodeId, std::vector<Line>> holders;
  for (const auto& root : around_.roots) holders[root.to].emplace_back("root " + root.set->name);
  for (const auto& each : around_.references) {
    holders[each.to].emplace_back(
        describe_reference(address(each.from), each.note.conservative != 0));
  }

  Table table = heap_.table(objects);
  table.columns.insert(table.columns.begin() + 1, {"Held by"});
  for (size_t i = 0; i < objects.size(); ++i) {
    table.rows[i].insert(table.rows[i].begin() + 1, Cell(holders[objects[i]]));
  }
  return {Heading{"The neighbourhood of " + address(objects.front())}, std::move(table)};
}

void HeapGraphReport::write_json(JsonWriter& json) const {
  const HeapGraph& graph = heap_.graph();
  json.objects("objects", around_.members, [&](const Neighbourhood::Member& member) {
    heap_.write_fields(json, member.node);
    json.field("more_referrers", member.more_referrers);
    json.field("more_references", member.more_references);
  });
  json.objects("references", around_.references, [&](const Neighbourhood::Reference& each) {
    json.field("from", graph.address(each.from)).field("to", graph.address(each.to));
    HeapObjects::write_fields(json, Via{graph.edge_name(each.note), each.note.conservative != 0});
    json.field("on_path", each.on_path);
  });
  json.objects("roots", around_.roots, [&](const Neighbourhood::Root& root) {
    json.field("name", root.set->name).field("to", graph.address(root.to));
    json.field("conservative", root.set->conservative).field("on_path", root.on_path);
  });
}

void HeapGraphReport::write_export(Format format, Sink& out) const {
  (format == Format::kMermaid ? write_mermaid : write_dot)(draw(heap_, around_), out);
}

}  // namespace biopsy
