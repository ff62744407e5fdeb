#include "heap/names/object_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <unordered_map>

#include "base/text.h"
#include "heap/graph/vocabulary.h"

namespace biopsy {
namespace {

constexpr int kMostPasses = 6;
constexpr size_t kMostSteps = 2;  // after a name that can be spelled from anywhere

// How an object is held, the better ones first.
enum class Hold : uint8_t {
  kConstant,
  kClassVariable,
  kRoot,
  kWholeName,  // the reference's name says it all: "Thread.current[:log]"
  kField,
  kLocal,
  kKey,
  kPart,  // of an owner or a block, and with no name of its own
  kNone,
};

struct Holder {
  Hold hold = Hold::kNone;
  NodeId node = kNoNode;
  std::string_view via;
};

// A singleton's label has a space, and a made-up name an address.
std::string_view class_name(const HeapGraph& graph, NodeId node) {
  const std::string_view text = graph.text(node);
  return text.find_first_of(" #") == text.npos ? text : "";
}

std::string member_name(std::string_view klass, std::string_view member) {
  if (member.starts_with('@')) return fmt::format("{}.{}", klass, member);
  return klass == kTopNamespace ? std::string(member) : fmt::format("{}::{}", klass, member);
}

class Namer {
 public:
  Namer(const Heap& heap, std::function<bool(NodeId)> is_reachable)
      : graph_(heap.graph()), origin_(heap.origin()), is_reachable_(std::move(is_reachable)) {}

  void find_holders(std::vector<NodeId> wanted) {
    if (!graph_.columns().edge_notes) return;
    // A class has its own name, and as many referrers as it has objects.
    std::erase_if(wanted, [&](NodeId node) { return is_class(node); });
    std::vector<bool> is_wanted(graph_.object_count());
    for (int pass = 0; pass < kMostPasses && !wanted.empty(); ++pass) {
      for (const NodeId node : wanted) {
        is_wanted[node] = true;
        holders_.try_emplace(node);
      }
      search(is_wanted);
      std::vector<NodeId> next;
      for (const NodeId node : wanted) {
        is_wanted[node] = false;
        const Holder& holder = holders_[node];
        const bool goes_on = holder.hold >= Hold::kField && holder.hold != Hold::kNone;
        if (!goes_on || is_class(holder.node)) continue;
        // Each link of a list would ask for another pass.
        const bool is_needed =
            pass < static_cast<int>(kMostSteps) || is_part(node) || is_part(holder.node);
        if (is_needed && !holders_.contains(holder.node)) next.push_back(holder.node);
      }
      wanted = std::move(next);
    }
  }

  std::string name(NodeId node) const {
    if (std::string known = well_known(node, kMostSteps); !known.empty()) return known;
    const Holder holder = owner_of(node);
    if (holder.hold == Hold::kLocal) return std::string(holder.via) + scope_of(holder.node);
    if (holder.hold != Hold::kField || is_class(holder.node)) return "";
    const std::string& type = graph_.type_name(holder.node);
    const bool is_nameless =
        std::ranges::none_of(type, [](char c) { return std::islower(c) != 0; });
    return is_nameless ? "" : fmt::format("{}#{}", type, holder.via);
  }

 private:
  bool is_internal(NodeId node, std::string_view text) const {
    return graph_.kind(node) == ObjectKind::kInternal && graph_.text(node) == text;
  }
  bool is_part(NodeId node) const {
    return is_internal(node, kClosureText) || is_internal(node, kFieldsText);
  }
  bool is_class(NodeId node) const { return graph_.kind(node) == ObjectKind::kClass; }

  Hold hold_of(NodeId holder, std::string_view via, NodeId held) const {
    if (is_part(held)) {
      if (is_internal(held, kFieldsText)) return is_part(holder) ? Hold::kNone : Hold::kField;
      if (graph_.type_name(holder) == kScopeType) return Hold::kField;
      if (graph_.type_name(holder) == kBlockType) return Hold::kLocal;
      return is_internal(holder, kClosureText) ? Hold::kPart : Hold::kNone;
    }
    if (via.empty() || via == kClassEdge) return Hold::kNone;
    if (is_class(holder)) {
      if (class_name(graph_, holder).empty()) return Hold::kNone;
      return via.starts_with('@') ? Hold::kClassVariable : Hold::kConstant;
    }
    if (via.starts_with('@')) return Hold::kField;
    if (via.starts_with("[:")) return Hold::kKey;
    if (origin_.collector.names_roots) return Hold::kNone;
    if (via.find_first_of(" .") != via.npos) return Hold::kWholeName;
    if (is_internal(holder, kClosureText)) return Hold::kLocal;
    return graph_.kind(holder) == ObjectKind::kPlain ? Hold::kField : Hold::kNone;  // a member
  }

  void offer(NodeId held, const Holder& holder) {
    Holder& best = holders_[held];
    // A link's neighbour holds it too, but what holds the list says more.
    const bool was_alike = best.node != kNoNode && graph_.type(best.node) == graph_.type(held);
    if (holder.hold < best.hold || (holder.hold == best.hold && was_alike)) best = holder;
  }

  void search(const std::vector<bool>& is_wanted) {
    for (const RootSet& set : graph_.root_sets()) {
      if (set.conservative || !(origin_.collector.names_roots || is_global_variable(set.name)))
        continue;
      for (const NodeId node : set.objects) {
        if (is_wanted[node]) offer(node, {Hold::kRoot, kNoNode, set.name});
      }
    }
    if (!graph_.names_references()) return;
    const std::span<const NodeId> targets = graph_.all_references();
    NodeId node = 0;
    for (size_t edge = 0; edge < targets.size(); ++edge) {
      const NodeId held = targets[edge];
      if (!is_wanted[held]) continue;
      while (graph_.first_reference(node + 1) <= edge) ++node;
      if (node == held) continue;
      const std::string& via =
          graph_.edge_name(graph_.edge_note(node, edge - graph_.first_reference(node)));
      const Hold hold = hold_of(node, via, held);
      if (hold != Hold::kNone && is_reachable_(node)) offer(held, {hold, node, via});
    }
  }

  Holder holder_of(NodeId node) const {
    const auto found = holders_.find(node);
    return found != holders_.end() ? found->second : Holder();
  }

  // Looks through the object that only has another's variables.
  Holder owner_of(NodeId node) const {
    if (is_part(node)) return {};
    Holder holder = holder_of(node);
    if (holder.node == kNoNode || !is_internal(holder.node, kFieldsText)) return holder;
    holder.node = holder_of(holder.node).node;
    if (holder.node == kNoNode) return {};
    if (is_class(holder.node) && !class_name(graph_, holder.node).empty())
      holder.hold = Hold::kClassVariable;
    return holder;
  }

  std::string well_known(NodeId node, size_t steps) const {
    if (is_class(node)) return std::string(class_name(graph_, node));
    const auto [hold, holder, via] = owner_of(node);
    if (hold == Hold::kRoot || hold == Hold::kWholeName) return std::string(via);
    if (hold == Hold::kClassVariable || hold == Hold::kConstant) {
      return member_name(class_name(graph_, holder), via);
    }
    if ((hold != Hold::kField && hold != Hold::kKey) || steps == 0) return "";
    const std::string outer = well_known(holder, steps - 1);
    if (outer.empty() || outer.find(' ') != outer.npos) return "";
    return fmt::format("{}{}{}", outer, hold == Hold::kField ? "." : "", via);
  }

  // " in a block at app.rb:12"
  std::string scope_of(NodeId scope) const {
    for (int step = 0; step < kMostPasses && scope != kNoNode && is_part(scope); ++step) {
      scope = holder_of(scope).node;
    }
    if (scope == kNoNode) return "";
    if (holder_of(scope).via == kTopLevelScope) return " at the top level";
    const std::string_view place = graph_.text(scope);
    return place.find(':') == place.npos ? "" : fmt::format(" in a block at {}", base_name(place));
  }

  const HeapGraph& graph_;
  const HeapOrigin& origin_;
  std::function<bool(NodeId)> is_reachable_;
  std::unordered_map<NodeId, Holder> holders_;
};

// Dominators would tell too, but take far more memory.
BitSet find_reachable(const HeapGraph& graph, Monitor& monitor) {
  BitSet reached(graph.object_count());
  std::vector<std::span<const NodeId>> left;
  for (const RootSet& set : graph.root_sets()) left.emplace_back(set.objects);
  for (size_t step = 0; !left.empty(); ++step) {
    if (step % (1 << 16) == 0) monitor.check();
    const std::span<const NodeId> targets = left.back();
    left.pop_back();
    if (targets.size() > 1) left.push_back(targets.subspan(1));
    if (targets.empty() || reached.contains(targets.front())) continue;
    reached.insert(targets.front());
    left.push_back(graph.references(targets.front()));
  }
  return reached;
}

}  // namespace

std::vector<std::string> name_objects(Heap& heap, std::span<const NodeId> objects,
                                      Monitor& monitor) {
  const DominatorTree& tree = heap.dominators(monitor);
  Namer namer(heap, [&](NodeId node) { return tree.is_reachable(node); });
  namer.find_holders({objects.begin(), objects.end()});
  std::vector<std::string> names;
  names.reserve(objects.size());
  for (const NodeId node : objects) names.push_back(namer.name(node));
  return names;
}

std::vector<std::string> name_paths(const Heap& heap, std::vector<std::vector<NodeId>> paths,
                                    Monitor& monitor) {
  const auto is_class = [&](NodeId node) { return heap.graph().kind(node) == ObjectKind::kClass; };
  std::vector<NodeId> objects;
  for (std::vector<NodeId>& path : paths) {
    path.erase(std::ranges::find_if(path, is_class), path.end());
    objects.insert(objects.end(), path.begin(), path.end());
  }
  std::optional<BitSet> reachable;
  Namer namer(heap, [&](NodeId node) {
    if (!reachable) reachable = find_reachable(heap.graph(), monitor);
    return reachable->contains(node);
  });
  namer.find_holders(std::move(objects));
  std::vector<std::string> names(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    for (size_t step = 0; step < paths[i].size() && names[i].empty(); ++step) {
      names[i] = namer.name(paths[i][step]);
    }
  }
  return names;
}

std::unordered_map<NodeId, std::string> name_variables(const HeapGraph& graph) {
  std::unordered_map<NodeId, std::string> names;
  // Of several, the same one in every dump.
  const auto offer = [&](NodeId node, std::string name) {
    const auto [entry, is_new] = names.try_emplace(node, name);
    if (name < entry->second) entry->second = std::move(name);
  };
  const auto add_members = [&](std::string_view klass, NodeId holder) {
    const std::span<const NodeId> targets = graph.references(holder);
    for (size_t i = 0; i < targets.size(); ++i) {
      const std::string& via = graph.edge_name(graph.edge_note(holder, i));
      if (!via.empty() && via != kClassEdge) offer(targets[i], member_name(klass, via));
    }
  };
  for (const RootSet& set : graph.root_sets()) {
    if (!is_global_variable(set.name)) continue;
    for (const NodeId node : set.objects) offer(node, set.name);
  }
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.kind(node) != ObjectKind::kClass || class_name(graph, node).empty()) continue;
    add_members(graph.text(node), node);
    for (const NodeId part : graph.references(node)) {
      const bool has_fields =
          graph.kind(part) == ObjectKind::kInternal && graph.text(part) == kFieldsText;
      if (has_fields) add_members(graph.text(node), part);
    }
  }
  return names;
}

std::string name_by_key(const HeapGraph& graph, NodeId map, NodeId value) {
  const std::span<const NodeId> targets = graph.references(map);
  for (size_t i = 1; i < targets.size(); ++i) {
    if (targets[i] != value || graph.edge_name(graph.edge_note(map, i)) != kValueEdge) continue;
    const NodeId key = targets[i - 1];
    if (graph.kind(key) != ObjectKind::kString || graph.text(key).empty()) break;
    return fmt::format("[{}{}]", graph.type_name(key) == "Symbol" ? ":" : "", graph.label(key));
  }
  return "";
}

}  // namespace biopsy
