#include "heap/leaks/digest.h"

#include <algorithm>
#include <deque>
#include <map>
#include <queue>
#include <utility>

#include "heap/leaks/forest.h"

namespace biopsy {
namespace {

constexpr size_t kMostHoldings = 50'000;
constexpr uint64_t kLeastBytes = 256;
constexpr uint64_t kStringBytesPerEntry = 64;

// There may be several for each holding, and std::unordered_map would take thrice their size.
class SiteTallies {
 public:
  Tally& of(uint32_t holding, uint32_t line) {
    if (2 * sites.size() >= slots_.size()) {
      slots_ = FlatArray<uint32_t>(std::max<size_t>(1024, 2 * slots_.size()));
      for (uint32_t i = 0; i < sites.size(); ++i) slot_of(sites[i].holding, sites[i].line) = i + 1;
    }
    uint32_t& slot = slot_of(holding, line);
    if (slot == 0) {
      sites.push_back({holding, line});
      slot = sites.size();
    }
    return sites[slot - 1].tally;
  }

  FlatArray<HeapDigest::Site> sites;

 private:
  uint32_t& slot_of(uint32_t holding, uint32_t line) {
    for (size_t at = (uint64_t{line} << 20 ^ holding) * 0x9e3779b97f4a7c15 >> 32;; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || (sites[slot - 1].holding == holding && sites[slot - 1].line == line))
        return slot;
    }
  }

  FlatArray<uint32_t> slots_;  // in `sites`, counting from 1
};

class Digester {
 public:
  Digester(const HeapGraph& graph, Monitor& monitor)
      : graph_(graph), forest_(graph, monitor), listed_(graph.object_count()) {}

  HeapDigest run(Monitor& monitor, WithSites sites) && {
    digest_.holdings.reserve(std::min<size_t>(kMostHoldings, graph_.object_count()));
    for (const NodeId node : forest_.classes) {
      digest_.reachable += forest_.held(node);
      offer({.node = node});
    }
    add_namespaces();
    for (const auto& [name, root] : forest_.roots) add_root(name, root);
    while (!offers_.empty() && digest_.holdings.size() < kMostHoldings) {
      if (digest_.holdings.size() % 1024 == 0) monitor.check();
      const Offer largest = offers_.top();
      offers_.pop();
      add_object(largest);
    }
    offers_ = {};
    forest_.forget_weights();
    digest_.holdings.shrink_to_fit();
    if (sites == WithSites::kYes && graph_.sites().size() > 1) add_sites();
    add_fibers();
    return std::move(digest_);
  }

 private:
  struct Offer {
    NodeId node = kNoNode;
    EdgeNote note;
    uint32_t owner = Holding::kNoOwner;
    uint32_t position = 0;
    uint64_t bytes = 0;

    bool operator<(const Offer& other) const { return bytes < other.bytes; }
  };

  void offer(Offer child) {
    child.bytes = forest_.held(child.node).bytes;
    if (child.bytes >= kLeastBytes) offers_.push(child);
  }

  // Each named class is a holder of its own, so no other shows that they become ever more.
  void add_namespaces() {
    std::map<std::string_view, Tally> members;
    for (const NodeId node : forest_.classes) {
      const std::string_view name = graph_.text(node);
      const size_t end = name.rfind("::");
      members[end == std::string_view::npos ? kTopNamespace : name.substr(0, end)] +=
          {1, graph_.bytes(node)};
    }
    for (const auto& [name, classes] : members) {
      if (classes.objects < 2 || digest_.holdings.size() >= kMostHoldings / 2) continue;
      digest_.holdings.push_back({.type = kNamespaceType,
                                  .label = std::string(name),
                                  .content = "Class",
                                  .entries = classes.objects,
                                  .held = classes});
    }
  }

  void add_root(const std::string& name, const HolderForest::Root& root) {
    Holding holding{.conservative = root.conservative, .type = "ROOT", .label = name};
    std::vector<Offer> children;
    for (const NodeId node : root.objects) {
      holding.held += forest_.held(node);
      children.push_back({.node = node});
    }
    digest_.reachable += holding.held;
    if (!children.empty()) add(std::move(holding), children);
  }

  void add_object(const Offer& object) {
    const NodeId node = object.node;
    Holding holding{.owner = object.owner,
                    .node = node,
                    .address = graph_.address(node),
                    .kind = graph_.kind(node),
                    .conservative = object.note.conservative != 0,
                    .position = object.position,
                    .type = graph_.type_name(node),
                    .label = graph_.label(node),
                    .via = graph_.edge_name(object.note),
                    .held = forest_.held(node)};
    if (forest_.starts_chain(node)) {
      holding.entries = holding.held.objects;
      holding.content = holding.type;
      digest_.holdings.push_back(std::move(holding));
      return;
    }
    add(std::move(holding), children_of(node));
    if (const auto length = graph_.length(node)) {
      const bool is_string = graph_.kind(node) == ObjectKind::kString;
      digest_.holdings.back().entries = *length / (is_string ? kStringBytesPerEntry : 1);
    }
  }

  // A buffer is part of its owner, so what it holds is the owner's.
  std::vector<Offer> children_of(NodeId node) {
    std::vector<Offer> children;
    children.reserve(graph_.references(node).size());
    std::vector<NodeId> parts{node};
    for (size_t part = 0; part < parts.size(); ++part) {
      const NodeId parent = parts[part];
      const std::span<const NodeId> targets = graph_.references(parent);
      for (size_t i = 0; i < targets.size(); ++i) {
        if (forest_.parents[targets[i]] != parent || listed_[targets[i]]) continue;
        listed_[targets[i]] = true;
        if (is_buffer_type(graph_.type_name(targets[i]))) {
          parts.push_back(targets[i]);
        } else {
          children.push_back({.node = targets[i], .note = graph_.edge_note(parent, i)});
        }
      }
    }
    return children;
  }

  void add(Holding holding, const std::vector<Offer>& children) {
    // A doubly linked list is walked from both of its ends, and is one holding all the same.
    const auto is_chain = [&](const Offer& child) { return forest_.starts_chain(child.node); };
    const bool is_list =
        !holding.is_collection() && children.size() == 2 && std::ranges::all_of(children, is_chain);
    std::map<TypeId, uint64_t> weights;
    uint32_t position = 0;
    for (Offer child : children) {
      child.owner = static_cast<uint32_t>(digest_.holdings.size());
      child.position = position++;
      if (!is_list) offer(child);
      if (!holding.is_root() && forest_.is_bookkeeping(child.node)) continue;
      holding.entries += is_list ? forest_.held(child.node).objects : 1;
      weights[graph_.type(child.node)] += forest_.held(child.node).bytes;
    }
    const auto most = std::ranges::max_element(
        weights, [](const auto& a, const auto& b) { return a.second < b.second; });
    holding.content = weights.empty() ? holding.type : graph_.type_names()[most->first];
    digest_.holdings.push_back(std::move(holding));
  }

  void add_sites() {
    const std::vector<uint32_t> lines = digest_.lines.number(graph_);
    // Each object's parent gives way to its nearest holding, counting from 1.
    FlatArray<uint32_t> nearest = std::move(forest_.parents);
    BitSet is_known(graph_.object_count());
    for (uint32_t i = 0; i < digest_.holdings.size(); ++i) {
      const Holding& holding = digest_.holdings[i];
      if (holding.is_root()) continue;
      nearest[holding.node] = i + 1;
      is_known.insert(holding.node);
    }
    SiteTallies tallies;
    for (NodeId node = 0; node < graph_.object_count(); ++node) {
      if (!forest_.is_reachable(node)) continue;
      NodeId top = node;
      while (top != kNoNode && !is_known.contains(top)) top = nearest[top];
      const uint32_t holding = top == kNoNode ? 0 : nearest[top];
      for (NodeId below = node; below != top; below = std::exchange(nearest[below], holding)) {
        is_known.insert(below);
      }
      const uint32_t line = lines[graph_.site(node)];
      if (line == 0 || nearest[node] == 0 || node == graph_.tracer()) continue;
      tallies.of(nearest[node] - 1, line) += {1, graph_.bytes(node)};
    }
    digest_.sites.assign(tallies.sites.begin(), tallies.sites.end());
  }

  void add_fibers() {
    const std::vector<std::string>& types = graph_.type_names();
    const auto fiber = static_cast<TypeId>(std::ranges::find(types, kFiberType) - types.begin());
    for (NodeId node = 0; node < graph_.object_count(); ++node) {
      if (graph_.type(node) != fiber || !forest_.is_reachable(node)) continue;
      digest_.fibers.push_back({graph_.address(node), std::string(graph_.text(node))});
    }
  }

  const HeapGraph& graph_;
  HolderForest forest_;
  std::vector<bool> listed_;
  std::priority_queue<Offer, std::deque<Offer>> offers_;
  HeapDigest digest_;
};

}  // namespace

HeapDigest digest_heap(const HeapGraph& graph, Monitor& monitor, WithSites sites) {
  return Digester(graph, monitor).run(monitor, sites);
}

}  // namespace biopsy
