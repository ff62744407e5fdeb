#include "heap/queries/holders.h"

#include "heap/graph/hash.h"
#include "heap/graph/vocabulary.h"

namespace biopsy {
namespace {

constexpr int kMostNestedCollections = 8;

bool is_collection(ObjectKind kind) {
  return kind == ObjectKind::kArray || kind == ObjectKind::kMap || kind == ObjectKind::kInternal;
}

}  // namespace

Holders::Holders(const HeapGraph& graph, Monitor& monitor)
    : graph_(graph), reached_(graph.object_count() / 64 + 1), parents_(graph.object_count()) {
  for (const std::string& name : graph.type_names()) {
    type_hashes_.push_back(hash_bytes(name));
    is_buffer_.push_back(is_buffer_type(name));
  }
  reach_from_roots(false, monitor);
  reach_from_roots(true, monitor);
}

void Holders::reach_from_roots(bool conservative, Monitor& monitor) {
  constexpr size_t kLookAhead = 8;
  FlatArray<NodeId> queue(graph_.object_count());
  size_t end = 0;
  const auto reach = [&](NodeId node, NodeId parent) {
    if (is_reachable(node)) return;
    reached_[node / 64] |= uint64_t{1} << node % 64;
    parents_[node] = parent;
    queue[end++] = node;
  };
  // A global's own root comes last, so that a holder is the same in a dump that has no such roots.
  for (const bool is_global : {false, true}) {
    for (NodeId set = 0; set < graph_.root_sets().size(); ++set) {
      const RootSet& root = graph_.root_sets()[set];
      if (root.conservative != conservative || is_global_variable(root.name) != is_global) continue;
      for (const NodeId node : root.objects) reach(node, kFirstRootSet - set);
    }
  }
  for (size_t next = 0; next < end; ++next) {
    if (next % (1 << 16) == 0) monitor.check();
    if (next + 2 * kLookAhead < end) {
      graph_.prefetch_place_of_references(queue[next + 2 * kLookAhead]);
      __builtin_prefetch(graph_.references(queue[next + kLookAhead]).data());
    }
    for (const NodeId target : graph_.references(queue[next])) reach(target, queue[next]);
  }
  reachable_count_ += end;
}

uint64_t Holders::reachable_bytes() const {
  uint64_t bytes = 0;
  for (NodeId node = 0; node < graph_.object_count(); ++node) {
    if (is_reachable(node)) bytes += graph_.bytes(node);
  }
  return bytes;
}

Holders::Holder Holders::holder_of(NodeId node) const {
  Holder holder;
  if (!is_reachable(node)) return holder;
  holder.owner = parents_[node];
  for (int depth = 0; depth < kMostNestedCollections; ++depth) {
    if (!is_object(holder.owner)) break;
    if (!is_buffer_[graph_.type(holder.owner)]) {
      if (!is_collection(graph_.kind(holder.owner))) break;
      if (holder.container == kNoNode) holder.container = holder.owner;
      if (const auto named = variables_.find(holder.owner); named != variables_.end()) {
        holder.variable = &named->second;
        break;
      }
    }
    holder.owner = parents_[holder.owner];
  }
  if (!is_object(holder.owner) && graph_.roots_are_inferred()) holder.owner = kNoNode;
  return holder;
}

bool Holders::is_named_class(NodeId node) const {
  // A made-up name may hold an address.
  return graph_.kind(node) == ObjectKind::kClass && !graph_.text(node).empty() &&
         graph_.text(node).find("0x") == std::string_view::npos;
}

std::string Holders::name(NodeId node) const {
  const Holder holder = holder_of(node);
  if (holder.variable != nullptr) return *holder.variable;
  std::string words = holder.container == kNoNode ? "" : graph_.type_name(holder.container);
  if (holder.owner == kNoNode) return words;
  if (!words.empty()) words += " in ";
  if (!is_object(holder.owner)) {
    return words + "root " + graph_.root_sets()[kFirstRootSet - holder.owner].name;
  }
  if (is_named_class(holder.owner)) return words.append("class ").append(graph_.text(holder.owner));
  return words + graph_.type_name(holder.owner);
}

uint64_t Holders::key(NodeId node) const {
  const Holder holder = holder_of(node);
  if (holder.variable != nullptr) return hash_bytes(*holder.variable, 3);
  const uint64_t container =
      holder.container == kNoNode ? 0 : 3 * type_hashes_[graph_.type(holder.container)];
  if (holder.owner == kNoNode) return container;
  if (!is_object(holder.owner)) {
    return container + hash_bytes(graph_.root_sets()[kFirstRootSet - holder.owner].name, 1);
  }
  if (is_named_class(holder.owner)) return container + hash_bytes(graph_.text(holder.owner), 2);
  return container + type_hashes_[graph_.type(holder.owner)];
}

}  // namespace biopsy
