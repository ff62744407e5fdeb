#include "report/heap/summary_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "heap/names/object_names.h"
#include "report/growth/growth_parts.h"

namespace biopsy {
namespace {

using growth::describe;

constexpr Column::Align kRight = Column::Align::kRight;

// Retained sizes overlap, so those of the rows that are left out have no sum.
enum class Rest : bool { kSummed, kCounted };

std::vector<Cell> figures(const Tally& part, const Tally& whole, Style style = Style::kPlain) {
  const double share = static_cast<double>(part.bytes) / std::max<double>(whole.bytes, 1);
  return {{format_bytes(part.bytes), style},
          {fmt::format("{:.1f}%", 100 * share), style},
          {format_count(part.objects), style}};
}

Table table_of_figures(bool are_retained) {
  return {.columns = {{are_retained ? "Retained" : "Size", kRight},
                      {"Share", kRight},
                      {are_retained ? "Retained objects" : "Objects", kRight},
                      {"Type"}}};
}

Table type_table(const std::vector<TypeRow>& types, size_t rows, const Tally& whole, Rest rest) {
  Table table = table_of_figures(rest != Rest::kSummed);
  for (const TypeRow& row : first(types, rows)) {
    table.rows.emplace_back(figures(row.tally, whole)).emplace_back(row.type);
  }
  if (types.size() <= rows) return table;
  Tally others;
  for (const TypeRow& row : std::span(types).subspan(rows)) others += row.tally;
  table.rows
      .emplace_back(rest == Rest::kSummed ? figures(others, whole, Style::kFaint)
                                          : std::vector<Cell>{"", "", ""})
      .emplace_back("… " + format_count(types.size() - rows, "more type"), Style::kFaint);
  return table;
}

Table retainer_table(const HeapSummary& summary, const std::vector<std::string>& names) {
  Table table = table_of_figures(true);
  table.columns.insert(table.columns.end(), {{"Address"}, {"Name"}, {"Label"}});
  for (size_t i = 0; i < names.size(); ++i) {
    const Retainer& each = summary.top_retainers[i];
    std::vector<Cell>& row = table.rows.emplace_back(figures(each.retained, summary.reachable));
    row.insert(row.end(), {each.type, to_string(each.address), names[i], each.label});
  }
  if (const uint64_t others = summary.reachable.objects - summary.top_retainers.size()) {
    table.rows.push_back({"", "", "", more_cell(others), "", "", ""});
  }
  return table;
}

Paragraph totals(const HeapSummary& summary, const Heap& heap) {
  Paragraph paragraph;
  if (const std::optional<SummaryRoot>& root = summary.root) {
    const Retainer& object = root->object;
    paragraph.lines = {fmt::format("Object:      {} {}{}{}", object.type, to_string(object.address),
                                   object.label.empty() ? "" : " ", object.label),
                       "Retains:     " + describe(summary.reachable),
                       "Shares:      " + describe(root->shared)};
    if (!root->is_reachable) {
      paragraph.lines.emplace_back(
          "It is unreachable: these are the figures it would have if it were kept.", Style::kAlarm);
    }
  } else if (summary.roots_are_inferred) {
    paragraph.lines = {"In the dump: " + describe(summary.reachable),
                       "Unreachable: unknown, since the dump has no roots"};
  } else {
    paragraph.lines = {"Reachable:   " + describe(summary.reachable),
                       "Unreachable: " + describe(summary.unreachable)};
  }
  const HeapOrigin& origin = heap.origin();
  if (!summary.root && origin.slack_bytes && origin.heap_bytes) {
    paragraph.lines.emplace_back(fmt::format("Slack:       {} between objects, in a heap of {}",
                                             format_bytes(*origin.slack_bytes),
                                             format_bytes(*origin.heap_bytes)));
  }
  if (origin.is_estimated) {
    paragraph.lines.emplace_back(
        "Estimate:    what classes, code and C structs hold and take was guessed from their "
        "memory");
  }
  if (const uint64_t skipped_lines = heap.skipped_lines()) {
    paragraph.lines.emplace_back("Skipped:     " + format_count(skipped_lines, "line"),
                                 Style::kAlarm);
  }
  return paragraph;
}

}  // namespace

HeapSummaryReport::HeapSummaryReport(std::shared_ptr<Heap> heap, const Request& request,
                                     Monitor& monitor)
    : heap_(std::move(heap)), request_(request), tree_(&heap_->dominators(monitor)) {
  const HeapGraph& graph = heap_->graph();
  const size_t rows = request.rows.value_or(kDefaultRows);
  if (request.root == kNoNode || tree_->is_reachable(request.root)) {
    summary_ = summarize(graph, *tree_, rows, request.root);
  } else {
    summarize_garbage(rows, monitor);
  }
  std::vector<NodeId> retainers;
  for (const Retainer& each : summary_.top_retainers) retainers.push_back(each.node);
  names_ = name_objects(*heap_, retainers, monitor);
}

void HeapSummaryReport::summarize_garbage(size_t rows, Monitor& monitor) {
  const HeapGraph& graph = heap_->graph();
  const HeapSummary whole = summarize(graph, *tree_, 0);
  std::vector<NodeId> roots = graph.roots();
  roots.push_back(request_.root);
  tree_ = &tree_with_garbage_.emplace(graph, roots, monitor);
  summary_ = summarize(graph, *tree_, rows, request_.root);
  summary_.root->is_reachable = false;
  summary_.unreachable = whole.unreachable;
  summary_.unreachable_by_type = whole.unreachable_by_type;
}

void HeapSummaryReport::write_export(Format format, Sink& out) const {
  const RetainedHeap retained{heap_->graph(), *tree_, request_.root, heap_.get()};
  if (format == Format::kHeapSnapshot) {
    write_heap_snapshot(retained, out);
  } else {
    write_retained_tree(retained, request_.drawing, format, out);
  }
}

Document HeapSummaryReport::document() const {
  const size_t rows = request_.rows.value_or(kDefaultRows);
  Document document{
      totals(summary_, *heap_),
      Heading{"Types using the most live memory"},
      type_table(summary_.by_type, rows, summary_.reachable, Rest::kSummed),
      Heading{"Objects retaining the most memory"},
      retainer_table(summary_, names_),
      Heading{"Types retaining the most memory"},
      type_table(summary_.retained_by_type, rows, summary_.reachable, Rest::kCounted),
  };
  if (const std::optional<SummaryRoot>& root = summary_.root) {
    if (root->shared.objects == 0) return document;
    document.emplace_back(Heading{"Shared: reached from it, but also kept alive by others"});
    document.emplace_back(type_table(root->shared_by_type, rows, root->shared, Rest::kSummed));
  } else if (summary_.unreachable.objects > 0) {
    document.emplace_back(Heading{"Unreachable objects, by type"});
    document.emplace_back(
        type_table(summary_.unreachable_by_type, rows, summary_.unreachable, Rest::kSummed));
  }
  return document;
}

void HeapSummaryReport::write_json(JsonWriter& json) const {
  const auto write_types = [&](std::string_view key, const std::vector<TypeRow>& types) {
    json.objects(key, first(types, request_.rows.value_or(types.size())), [&](const TypeRow& row) {
      json.field("type", row.type);
      growth::write(json, row.tally);
    });
  };
  json.key("reachable").object([&] { growth::write(json, summary_.reachable); });
  json.key("unreachable").object([&] { growth::write(json, summary_.unreachable); });
  json.field("roots_inferred", summary_.roots_are_inferred)
      .field("skipped_lines", heap_->skipped_lines());
  const HeapOrigin& origin = heap_->origin();
  json.field("runtime", origin.runtime).field("estimated", origin.is_estimated);
  json.field("slack_bytes", origin.slack_bytes).field("heap_bytes", origin.heap_bytes);
  write_types("by_type", summary_.by_type);
  write_types("retained_by_type", summary_.retained_by_type);
  write_types("unreachable_by_type", summary_.unreachable_by_type);
  const auto write_retainer = [&](const Retainer& each) {
    json.field("address", each.address).field("type", each.type).field_or_null("label", each.label);
    json.field("retained_objects", each.retained.objects);
    json.field("retained_bytes", each.retained.bytes);
  };
  json.objects("top_retainers", summary_.top_retainers, [&](const Retainer& each) {
    write_retainer(each);
    json.field_or_null("name", names_[&each - summary_.top_retainers.data()]);
  });
  if (!summary_.root) return;
  json.key("root").object([&] {
    write_retainer(summary_.root->object);
    json.field("reachable", summary_.root->is_reachable);
  });
  json.key("shared").object([&] { growth::write(json, summary_.root->shared); });
  write_types("shared_by_type", summary_.root->shared_by_type);
}

}  // namespace biopsy
