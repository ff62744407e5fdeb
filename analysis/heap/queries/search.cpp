#include "heap/queries/search.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace biopsy {
namespace {

bool has_path_parts(std::string_view path, std::string_view wanted) {
  if (wanted.starts_with("./")) wanted.remove_prefix(2);
  const std::vector<std::string_view> parts = split(path, '/');
  const std::vector<std::string_view> run = split(wanted, '/');
  return std::search(parts.begin(), parts.end(), run.begin(), run.end()) != parts.end();
}

std::vector<bool> wanted_types(const HeapGraph& graph, const ObjectQuery& query) {
  std::vector<bool> wanted;
  for (const std::string& name : graph.type_names()) {
    wanted.push_back(query.types.empty() ||
                     std::count(query.types.begin(), query.types.end(), name) > 0);
  }
  return wanted;
}

std::vector<bool> wanted_sites(const HeapGraph& graph, const ObjectQuery& query) {
  std::vector<bool> wanted;
  for (const AllocationSite& site : graph.sites()) {
    wanted.push_back((!query.file || has_path_parts(site.file, *query.file)) &&
                     (!query.line || site.line == *query.line));
  }
  return wanted;
}

void judge_string(const HeapGraph& graph, NodeId node, const std::string& content,
                  Matches& matches) {
  constexpr size_t kLongestCharacter = 4;  // a prefix ends between characters
  const std::string_view text = graph.text(node);
  if (text.find(content) != std::string_view::npos) {
    matches.objects.push_back(node);
  } else if (graph.length(node) == text.size()) {
    return;
  } else if (text.empty()) {
    ++matches.strings_without_content;
  } else if (text.size() + kLongestCharacter > graph.columns().text_bytes) {
    matches.cut_strings.push_back(node);
  }
}

}  // namespace

Matches search(const HeapGraph& graph, const DominatorTree& tree, const ObjectQuery& query,
               Monitor& monitor) {
  const std::vector<bool> types = wanted_types(graph, query);
  const std::vector<bool> sites = wanted_sites(graph, query);
  Matches matches;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (node % (1 << 18) == 0) monitor.check();
    if (!types[graph.type(node)] || graph.bytes(node) < query.least_bytes) continue;
    const bool is_string = graph.kind(node) == ObjectKind::kString;
    if (query.content && !is_string) continue;
    if (query.name && (is_string || graph.text(node) != *query.name)) continue;
    if (query.least_retained_bytes > 0 && tree.retained(node).bytes < query.least_retained_bytes) {
      continue;
    }
    if (query.asks_for_origin()) {
      if (graph.site(node) == kNoSite && graph.generation(node) == kNoGeneration) {
        ++matches.untraced_objects;
        continue;
      }
      if (!sites[graph.site(node)]) continue;
      if (query.generation && graph.generation(node) != *query.generation) continue;
    }
    if (query.content) {
      judge_string(graph, node, *query.content, matches);
    } else {
      matches.objects.push_back(node);
    }
  }
  return matches;
}

void put_largest_first(std::vector<NodeId>& objects, size_t count, const HeapGraph& graph,
                       const DominatorTree& tree) {
  // An unreachable object retains nothing, so among those the size decides.
  using Key = std::tuple<uint64_t, uint64_t, NodeId>;
  std::vector<Key> best;
  std::optional<Key> bar;  // `count` others are better
  size_t rest = 0;         // those that lose move to the front
  const auto keep_best = [&] {
    if (best.size() <= count) return;
    std::nth_element(best.begin(), best.begin() + static_cast<ptrdiff_t>(count), best.end());
    bar = best[count];
    for (; best.size() > count; best.pop_back()) objects[rest++] = std::get<2>(best.back());
  };
  for (const NodeId node : objects) {
    const Key key(~tree.retained(node).bytes, ~graph.bytes(node), node);
    if (bar && key > *bar) {
      objects[rest++] = node;
      continue;
    }
    best.push_back(key);
    if (best.size() / 2 > count) keep_best();
  }
  keep_best();
  std::sort(best.begin(), best.end());
  std::shift_right(objects.begin(), objects.end(), static_cast<ptrdiff_t>(best.size()));
  for (size_t i = 0; i < best.size(); ++i) objects[i] = std::get<2>(best[i]);
}

}  // namespace biopsy
