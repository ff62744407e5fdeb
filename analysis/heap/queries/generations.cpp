#include "heap/queries/generations.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace biopsy {
namespace {

struct Content {
  uint64_t key;  // 0 in a free slot
  NodeId first;
  uint32_t number;
};

class ContentTable {
 public:
  explicit ContentTable(size_t most) : slots_(std::bit_ceil(most + most / 2 + 1)) {}

  // The key's slot, or the free one where it belongs.
  Content& slot(uint64_t key) {
    size_t at = home(key);
    while (slots_[at].key != 0 && slots_[at].key != key) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }
  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[home(key)]); }

 private:
  size_t home(uint64_t key) const { return key & (slots_.size() - 1); }

  FlatArray<Content> slots_;
};

// The type keeps a symbol apart from a string of the same letters.
uint64_t content_key(const HeapGraph& graph, NodeId node) {
  return (graph.value_hash(node) + graph.type(node) * 0x9e3779b97f4a7c15) | uint64_t{1} << 63;
}

std::vector<Content> most_repeated(const HeapGraph& graph, const FlatArray<NodeId>& strings,
                                   size_t most) {
  constexpr size_t kLookAhead = 16;
  ContentTable table(strings.size());
  std::vector<const Content*> shared;
  for (size_t i = 0; i < strings.size(); ++i) {
    if (i + kLookAhead < strings.size())
      table.prefetch(content_key(graph, strings[i + kLookAhead]));
    const uint64_t key = content_key(graph, strings[i]);
    Content& content = table.slot(key);
    if (content.key == 0) content = {key, strings[i], 0};
    if (++content.number == 2) shared.push_back(&content);
  }
  std::vector<Content> repeated;
  repeated.reserve(shared.size());
  for (const Content* content : shared) repeated.push_back(*content);
  most = std::min(most, repeated.size());
  std::partial_sort(repeated.begin(), repeated.begin() + static_cast<ptrdiff_t>(most),
                    repeated.end(), [](const Content& a, const Content& b) {
                      return std::tie(b.number, a.first) < std::tie(a.number, b.first);
                    });
  repeated.resize(most);
  return repeated;
}

template <typename Row>
void sort_by_objects(std::vector<Row>& rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.tally.objects > b.tally.objects; });
}

}  // namespace

std::vector<GenerationRow> tally_generations(const HeapGraph& graph) {
  std::unordered_map<uint32_t, Tally> tallies;
  Tally* current = nullptr;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (node == 0 || graph.generation(node) != graph.generation(node - 1)) {
      current = &tallies[graph.generation(node)];
    }
    *current += {1, graph.bytes(node)};
  }
  std::map<std::optional<uint32_t>, Tally> ordered;
  for (const auto& [generation, tally] : tallies) {
    ordered[generation == kNoGeneration ? std::nullopt : std::optional(generation)] = tally;
  }
  std::vector<GenerationRow> rows;
  rows.reserve(ordered.size());
  for (const auto& [generation, tally] : ordered) rows.push_back({generation, tally});
  return rows;
}

AllocationTallies tally_allocations(const HeapGraph& graph, GenerationChoice choice) {
  SourceLines lines;
  const std::vector<uint32_t> line_of = lines.number(graph);
  AllocationTallies all;
  all.sites.resize(lines.size());
  all.types.resize(graph.type_names().size());
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (!choice.includes(graph, node)) continue;
    const Tally one{1, graph.bytes(node)};
    SiteRow& row = all.sites[line_of[graph.site(node)]];
    row.tally += one;
    row.references += graph.listed_references(node);
    all.types[graph.type(node)].tally += one;
    all.total += one;
  }
  for (uint32_t line = 0; line < lines.size(); ++line) all.sites[line].site = lines[line];
  for (TypeId type = 0; type < all.types.size(); ++type) {
    all.types[type].type = graph.type_names()[type];
  }
  const auto is_empty = [](const auto& row) { return row.tally.objects == 0; };
  std::erase_if(all.sites, is_empty);
  std::erase_if(all.types, is_empty);
  std::sort(all.sites.begin(), all.sites.end(), [](const SiteRow& a, const SiteRow& b) {
    return std::tie(b.tally.bytes, a.site) < std::tie(a.tally.bytes, b.site);
  });
  sort_by_objects(all.types);
  return all;
}

std::vector<RepeatedString> repeated_strings(const HeapGraph& graph, GenerationChoice choice,
                                             size_t most) {
  FlatArray<NodeId> strings;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.kind(node) == ObjectKind::kString && graph.value_hash(node) != 0 &&
        choice.includes(graph, node)) {
      strings.push_back(node);
    }
  }
  const std::vector<Content> repeated = most_repeated(graph, strings, most);
  ContentTable ranks(repeated.size() * 4);
  std::vector<RepeatedString> rows(repeated.size());
  for (uint32_t rank = 0; rank < repeated.size(); ++rank) {
    ranks.slot(repeated[rank].key) = {repeated[rank].key, repeated[rank].first, rank};
    rows[rank].example = repeated[rank].first;
  }

  SourceLines lines;
  const std::vector<uint32_t> line_of = lines.number(graph);
  std::vector<std::map<uint32_t, Tally>> sites(rows.size());
  for (const NodeId node : strings) {
    const Content& rank = ranks.slot(content_key(graph, node));
    if (rank.key != 0) sites[rank.number][line_of[graph.site(node)]] += {1, graph.bytes(node)};
  }
  for (size_t rank = 0; rank < rows.size(); ++rank) {
    for (const auto& [line, tally] : sites[rank]) {
      rows[rank].tally += tally;
      rows[rank].sites.push_back({lines[line], tally});
    }
    sort_by_objects(rows[rank].sites);
  }
  return rows;
}

}  // namespace biopsy
