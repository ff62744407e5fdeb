#pragma once

#include <string>

#include "base/monitor.h"
#include "heap/names/object_names.h"

namespace biopsy {

// Raw memory, such as an array's storage, which is part of what holds it.
inline bool is_buffer_type(std::string_view name) {
  return name.ends_with(" buffer");
}

// What keeps each object: its referrer on a shortest chain from a root, real roots first. A holder
// is described without addresses, so that it can be recognised in another dump.
class Holders {
 public:
  Holders(const HeapGraph& graph, Monitor& monitor);

  bool is_reachable(NodeId node) const { return (reached_[node / 64] >> node % 64 & 1) != 0; }
  size_t reachable_count() const { return reachable_count_; }
  uint64_t reachable_bytes() const;

  // "Cart", "Array in class Registry", "Hash in root vm"; empty where nothing is known to hold it.
  std::string name(NodeId node) const;

  // Makes a collection that a constant or a variable holds go by its name: "Audit::TRAIL". Both
  // graphs of a comparison must have such names, or neither may use them.
  void use_variables() { variables_ = name_variables(graph_); }
  bool has_variables() const { return !variables_.empty(); }
  void forget_variables() { variables_.clear(); }

  // Equal for equal names, in any graph, and far cheaper.
  uint64_t key(NodeId node) const;

 private:
  // A parent is an object, or else a root set counted down from here.
  static constexpr NodeId kFirstRootSet = kNoNode - 1;

  struct Holder {
    NodeId container = kNoNode;             // the collection that holds the object directly
    NodeId owner = kNoNode;                 // the first thing above it that is no collection
    const std::string* variable = nullptr;  // that holds one of those collections
  };

  void reach_from_roots(bool conservative, Monitor& monitor);
  Holder holder_of(NodeId node) const;
  bool is_object(NodeId parent) const { return parent < graph_.object_count(); }
  bool is_named_class(NodeId node) const;

  const HeapGraph& graph_;
  FlatArray<uint64_t> reached_;
  size_t reachable_count_ = 0;
  FlatArray<NodeId> parents_;
  std::unordered_map<NodeId, std::string> variables_;
  std::vector<uint64_t> type_hashes_;
  std::vector<bool> is_buffer_;  // by type
};

}  // namespace biopsy
