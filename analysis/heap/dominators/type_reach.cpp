#include "heap/dominators/type_reach.h"

#include <bit>

#include "heap/dominators/components.h"

namespace biopsy {
namespace {

constexpr size_t kTypesAPass = 64;

// For each type, the components that have an object of it.
std::vector<std::vector<uint32_t>> components_by_type(const HeapGraph& graph,
                                                      const Components& components) {
  std::vector<std::vector<uint32_t>> lists(graph.type_names().size());
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    const uint32_t component = components.of(node);
    if (component != Components::kNone) lists[graph.type(node)].push_back(component);
  }
  return lists;
}

// Hands each component's mask, a bit for each of `types`, on to those that it refers to, and leaves
// all masks zero.
void spread(const Components& components, FlatArray<uint64_t>& masks, std::span<const TypeId> types,
            std::vector<Tally>& reach) {
  // Neighbours mostly have one mask, so its bits are gone through once for a whole run.
  uint64_t run_mask = 0;
  Tally run;
  const auto end_run = [&] {
    for (; run_mask != 0; run_mask &= run_mask - 1) reach[types[std::countr_zero(run_mask)]] += run;
    run = {};
  };
  for (uint32_t component = components.count(); component-- > 0;) {
    if (masks[component] == 0) continue;
    const uint64_t mask = std::exchange(masks[component], 0);
    for (const uint32_t target : components.references(component)) masks[target] |= mask;
    if (mask != run_mask) end_run();
    run_mask = mask;
    run += components.tally(component);
  }
  end_run();
}

}  // namespace

std::vector<Tally> reach_of_types(const HeapGraph& graph, const DominatorTree& tree,
                                  Monitor& monitor) {
  std::vector<bool> is_barrier(graph.object_count());
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    is_barrier[node] = graph.kind(node) == ObjectKind::kClass ||
                       (graph.kind(node) == ObjectKind::kInternal && graph.bytes(node) == 0);
  }
  const Components components(graph, tree, is_barrier, monitor);
  const std::vector<std::vector<uint32_t>> starts = components_by_type(graph, components);

  std::vector<Tally> reach(starts.size());
  FlatArray<uint64_t> masks(components.count());
  std::vector<TypeId> pass;
  for (TypeId type = 0; type < starts.size(); ++type) {
    for (const uint32_t component : starts[type]) masks[component] |= uint64_t{1} << pass.size();
    if (!starts[type].empty()) pass.push_back(type);
    if (pass.size() < kTypesAPass && type + 1 < starts.size()) continue;
    monitor.check();
    spread(components, masks, pass, reach);
    pass.clear();
  }
  return reach;
}

}  // namespace biopsy
