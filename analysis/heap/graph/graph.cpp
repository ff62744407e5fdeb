#include "heap/graph/graph.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "heap/graph/hash.h"

namespace biopsy {

std::vector<NodeId> HeapGraph::roots() const {
  std::vector<NodeId> all;
  for (const RootSet& set : root_sets_) {
    all.insert(all.end(), set.objects.begin(), set.objects.end());
  }
  return all;
}

EdgeNote HeapGraph::note_of(size_t edge) const {
  edge += std::ranges::upper_bound(dropped_, edge) - dropped_.begin();
  if (class_edges_.contains(edge)) return {.name = kClassName};
  const auto note = static_cast<uint32_t>(edge < notes_.size() ? notes_[edge] : 0);
  return {.name = note / 2, .conservative = note % 2};
}

std::optional<uint32_t> HeapGraph::length(NodeId node) const {
  if (!columns_.labels || lengths_[node] == 0) return std::nullopt;
  return lengths_[node] - 1;
}

std::string_view HeapGraph::text(NodeId node) const {
  if (!columns_.labels) return {};
  const bool has_hash = columns_.hashes && hash_places_[node] == kHashAfterText;
  const auto [start, end] = text_starts_.pair_at(node);
  return {texts_.begin() + start, end - start - (has_hash ? sizeof(uint64_t) : 0)};
}

uint64_t HeapGraph::value_hash(NodeId node) const {
  if (!columns_.hashes || hash_places_[node] == kNoHash) return 0;
  if (hash_places_[node] == kHashOfText) return hash_bytes(text(node));
  uint64_t hash = 0;
  std::memcpy(&hash, &texts_[text_starts_[node + 1] - sizeof hash], sizeof hash);
  return hash;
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
