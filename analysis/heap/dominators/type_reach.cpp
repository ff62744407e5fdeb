#include "heap/dominators/type_reach.h"

#include <bit>
#include <numeric>

#include "heap/dominators/components.h"

namespace biopsy {
namespace {

constexpr size_t kTypesAPass = 64;

// For each type, the components that have an object of it.
class ComponentsByType {
 public:
  ComponentsByType(const HeapGraph& graph, const Components& components)
      : starts_(graph.type_names().size() + 1) {
    const auto for_each_object = [&](auto visit) {
      for (NodeId node = 0; node < graph.object_count(); ++node) {
        if (components.of(node) != Components::kNone) visit(graph.type(node), components.of(node));
      }
    };
    for_each_object([&](TypeId type, uint32_t) { ++starts_[type]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    components_.grow_to(starts_.back());
    for_each_object([&](TypeId type, uint32_t number) { components_[--starts_[type]] = number; });
  }

  std::span<const uint32_t> of(TypeId type) const {
    return components_.slice(starts_[type], starts_[type + 1]);
  }

 private:
  std::vector<uint32_t> starts_;
  FlatArray<uint32_t> components_;
};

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
  Components components(graph, tree, is_barrier, monitor);
  const ComponentsByType starts(graph, components);
  components.forget_objects();

  std::vector<Tally> reach(graph.type_names().size());
  FlatArray<uint64_t> masks(components.count());
  std::vector<TypeId> pass;
  for (TypeId type = 0; type < reach.size(); ++type) {
    for (const uint32_t component : starts.of(type)) masks[component] |= uint64_t{1} << pass.size();
    if (!starts.of(type).empty()) pass.push_back(type);
    if (pass.size() < kTypesAPass && type + 1 < reach.size()) continue;
    monitor.check();
    spread(components, masks, pass, reach);
    pass.clear();
  }
  return reach;
}

}  // namespace biopsy
