#include "heap/leaks/contents.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "heap/graph/vocabulary.h"

namespace biopsy {
namespace {

constexpr size_t kMostInLevel = 512;
constexpr size_t kMostSampled = 8192;
constexpr uint64_t kMostEntriesExpected = 64;

std::vector<NodeId> first_level(const HeapGraph& graph, const Holding& holder) {
  if (!holder.is_root()) return {holder.node};
  const auto set = std::ranges::find(graph.root_sets(), holder.label, &RootSet::name);
  return set != graph.root_sets().end() ? set->objects : std::vector<NodeId>();
}

// Classes and the runtime's records lead to all the rest of the program.
bool is_passed_through(const HeapGraph& graph, NodeId node) {
  return graph.kind(node) != ObjectKind::kClass &&
         (graph.kind(node) != ObjectKind::kInternal || graph.text(node) == kClosureText);
}

std::string most_common(const std::map<std::string, size_t>& counts) {
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  return most != counts.end() ? most->first : "";
}

}  // namespace

std::vector<NodeId> typical_objects(const HeapGraph& graph, const LeakSuspect& suspect) {
  std::vector<NodeId> sample;
  std::unordered_set<NodeId> seen;
  std::map<TypeId, uint64_t> counts;
  for (auto level = first_level(graph, suspect.path.front());
       !level.empty() && sample.size() < kMostSampled;) {
    std::vector<NodeId> next;
    for (const NodeId node : std::span(level).last(std::min(level.size(), kMostInLevel))) {
      if (!seen.insert(node).second) continue;
      sample.push_back(node);
      ++counts[graph.type(node)];
      const std::span<const NodeId> targets = graph.references(node);
      for (const NodeId target : targets.last(std::min(targets.size(), kMostInLevel))) {
        if (!seen.contains(target) && is_passed_through(graph, target)) next.push_back(target);
      }
    }
    level = std::move(next);
  }
  const uint64_t least =
      std::max<uint64_t>(std::min(suspect.growth_entries, kMostEntriesExpected) / 2, 2);
  std::erase_if(sample, [&](NodeId node) { return counts[graph.type(node)] < least; });
  return sample;
}

void describe_contents(const HeapGraph& graph, LeakSuspect& suspect) {
  std::map<std::string, size_t> blocks;
  std::map<std::string, size_t> others;  // their bytes, with those of their parts
  bool has_stacks = !suspect.new_fibers.empty();
  for (const NodeId node : typical_objects(graph, suspect)) {
    const std::string& type = graph.type_name(node);
    if (type == kFiberType || type == kThreadType) {
      has_stacks = true;
    } else if (type == kBlockType) {
      if (graph.text(node).find(':') != std::string_view::npos)
        ++blocks[std::string(graph.text(node))];
    } else if (graph.kind(node) == ObjectKind::kPlain) {
      others[type] += graph.bytes(node);
      for (const NodeId part : graph.references(node)) {
        if (is_passed_through(graph, part)) others[type] += graph.bytes(part);
      }
    }
  }
  if (has_stacks) suspect.kind = LeakSuspect::Kind::kFibers;
  suspect.block = most_common(blocks);
  if (suspect.type == kBlockType) suspect.captured_type = most_common(others);
  if (suspect.is_of_finalizers())
    suspect.type = others.empty() ? std::string(kBlockType) : most_common(others);
}

}  // namespace biopsy
