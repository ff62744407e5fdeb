#include "report/heap/path_report.h"

#include <algorithm>

#include "base/numbers.h"
#include "heap/queries/search.h"
#include "report/render/rows.h"

namespace biopsy {

const RootSet* HeapPathReport::known_root() const {
  return heap_.graph().roots_are_inferred() ? nullptr : path_.root;
}

std::vector<const RootSet*> HeapPathReport::known_holding_roots() const {
  if (heap_.graph().roots_are_inferred()) return {};
  return roots_holding(heap_.graph(), object());
}

Via HeapPathReport::reference_to_step(size_t index) const {
  if (index + 1 == path_.objects.size()) return {};
  return heap_.via(path_.objects[index + 1], path_.objects[index]);
}

// Of a long chain, the two ends say what the object is and who holds it.
Table HeapPathReport::chain_table() const {
  const size_t length = path_.objects.size();
  const size_t shown = std::min(length, std::max(kDefaultRows, rows_.value_or(0)));
  std::vector<NodeId> objects;
  std::vector<Via> references;
  for (size_t row = 0; row < shown; ++row) {
    const size_t index = row < shown / 2 ? row : row + length - shown;
    objects.push_back(path_.objects[index]);
    references.push_back(reference_to_step(index));
  }
  Table table = heap_.table(objects, references);
  if (shown < length) {
    table.rows.insert(table.rows.begin() + static_cast<ptrdiff_t>(shown / 2),
                      more_row(table, 0, length - shown));
  }
  return table;
}

Paragraph HeapPathReport::verdict() const {
  if (heap_.graph().roots_are_inferred()) {
    return {{"Root: unknown, since the dump has no roots"}};
  }
  if (path_.root == nullptr) {
    return {{{"Root: none. The object is unreachable: no root in the dump leads to it.",
              Style::kStrong}}};
  }
  Paragraph text{{{"Root: " + path_.root->name, Style::kStrong}}};
  if (path_.conservative && heap_.origin().collector.guesses_pointers) {
    text.lines.emplace_back(
        "Every chain relies on a guess: a word, on a stack or in a field of unknown type, that");
    text.lines.emplace_back(
        "looks like a pointer. The collector keeps the object for it all the same.");
  } else if (path_.conservative) {
    text.lines.emplace_back(
        "Every chain relies on a conservative reference, such as a word on a machine stack,");
    text.lines.emplace_back("which may only look like a pointer.");
  }
  return text;
}

Table HeapPathReport::referrer_table() const {
  const std::vector<NodeId> objects = heap_.largest(referrers_, rows_.value_or(kDefaultRows));
  std::vector<Via> references;
  references.reserve(objects.size());
  for (const NodeId each : objects) {
    references.push_back(heap_.via(each, object()));
  }
  Table table = heap_.table(objects, references);
  if (objects.size() < referrers_.size()) {
    if (objects.empty()) table.columns = {{"Address"}};
    table.rows.push_back(more_row(table, 0, referrers_.size() - objects.size()));
  }
  return table;
}

Document HeapPathReport::document() const {
  Document document{Heading{"The object, then what holds it"}, chain_table(), verdict()};
  const std::vector<const RootSet*> roots = known_holding_roots();
  if (referrers_.empty() && roots.empty()) {
    document.emplace_back(Paragraph{{"Nothing refers to it."}});
    return document;
  }
  document.emplace_back(Heading{format_count(referrers_.size() + roots.size(), "referrer")});
  if (!referrers_.empty()) document.emplace_back(referrer_table());
  Paragraph names;
  for (const RootSet* root : roots) {
    const bool is_guess = root->conservative && heap_.origin().collector.guesses_pointers;
    names.lines.emplace_back("  the root " + describe_reference(root->name, is_guess));
  }
  if (!roots.empty()) document.emplace_back(std::move(names));
  return document;
}

void HeapPathReport::write_json(JsonWriter& json) const {
  const auto write_object = [&](NodeId node, const Via& reference) {
    json.object([&] {
      heap_.write_fields(json, node);
      HeapObjects::write_fields(json, reference);
    });
  };
  const auto write_root = [&](const RootSet& root) {
    json.object([&] { HeapObjects::write_fields(json, root); });
  };
  json.field("reachable", heap_.graph().roots_are_inferred()
                              ? std::nullopt
                              : std::optional(path_.root != nullptr));
  json.field("conservative", path_.conservative).field("skipped_lines", heap_.skipped_lines());
  json.key("path").array([&] {
    for (size_t i = 0; i < path_.objects.size(); ++i) {
      write_object(path_.objects[i], reference_to_step(i));
    }
    if (const RootSet* root = known_root()) write_root(*root);
  });
  json.key("referrers").array([&] {
    for (const NodeId each : heap_.largest(referrers_, rows_.value_or(SIZE_MAX))) {
      write_object(each, heap_.via(each, object()));
    }
    for (const RootSet* root : known_holding_roots()) write_root(*root);
  });
}

}  // namespace biopsy
