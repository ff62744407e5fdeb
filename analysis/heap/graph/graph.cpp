#include "heap/graph/graph.h"

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {

std::vector<NodeId> HeapGraph::roots() const {
  std::vector<NodeId> all;
  for (const RootSet& set : root_sets_) {
    all.insert(all.end(), set.objects.begin(), set.objects.end());
  }
  return all;
}

std::optional<uint32_t> HeapGraph::length(NodeId node) const {
  if (!columns_.labels || lengths_[node] == kNoLength) return std::nullopt;
  return lengths_[node];
}

std::string_view HeapGraph::text(NodeId node) const {
  if (!columns_.labels) return {};
  return {texts_.begin() + text_starts_[node], text_starts_[node + 1] - text_starts_[node]};
}

std::string HeapGraph::label(NodeId node, size_t string_bytes) const {
  // Text that was kept for searching is too long for a table.
  const bool is_long =
      kind(node) == ObjectKind::kString && columns_.text_bytes >= HeapColumns::all().text_bytes;
  std::string words(prefix_of(text(node), is_long ? string_bytes : SIZE_MAX));
  const std::optional<uint32_t> count = length(node);
  if (kind(node) == ObjectKind::kString && (!words.empty() || count == 0U)) {
    return '"' + words + (count.value_or(0) > words.size() ? "…\"" : "\"");
  }
  if (!count || !words.empty()) return words;
  if (kind(node) == ObjectKind::kString) return format_count(*count, "byte");
  return format_count(*count, kind(node) == ObjectKind::kMap ? "key" : "item");
}

}  // namespace biopsy
