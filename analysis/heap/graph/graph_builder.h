#pragma once

#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "base/monitor.h"
#include "heap/graph/address_codes.h"
#include "heap/graph/graph.h"

namespace biopsy {

inline constexpr size_t kMostNameBytes = 1024;  // of any text but a string's

// What a runtime knows of one object. Fields for columns that were not asked for are ignored.
struct ObjectFacts {
  Address address;
  uint64_t bytes = 0;
  TypeId type = 0;
  ObjectKind kind = ObjectKind::kPlain;
  uint32_t length = kNoLength;
  std::string_view text;
  uint64_t value_hash = 0;
  SiteId site = kNoSite;
  uint32_t generation = kNoGeneration;
  uint32_t listed_references = 0;
};

// Takes objects, references and roots in any order of addresses; a reference may come before its
// target, and must be to the target's start. Throws an Error past the limits of 32-bit ids.
//
//   builder.add_object({.address = cart, .bytes = 40, .type = builder.add_type("Cart")});
//   builder.add_reference(items, {.name = builder.edge_name("@items")});
//   builder.add_root("globals", cart);
class GraphBuilder {
 public:
  explicit GraphBuilder(const HeapColumns& columns);

  const HeapColumns& columns() const { return graph_.columns_; }

  // Each call gives a new id; those that end up with one name are merged by finish().
  TypeId add_type(std::string name);
  void rename_type(TypeId type, std::string name) { graph_.type_names_[type] = std::move(name); }

  void mark_native(TypeId type) { graph_.native_types_.insert(type); }
  void mark_tracer(NodeId node) { graph_.tracer_ = node; }

  // For a string that was misread. The new text is as long as the old.
  void correct_text(NodeId node, std::string_view start, uint64_t hash) {
    corrections_.push_back({node, std::string(start), hash});
  }

  // Equal arguments give equal ids. These are searches, so keep the results in a hot loop.
  SiteId site(std::string_view file, uint32_t line, std::string_view method);
  uint32_t edge_name(std::string_view name);

  // Maps the memory of the largest columns of an empty builder. That is slow enough to be worth
  // another thread, so it never throws.
  void prepare(size_t objects, size_t references, size_t text_bytes) noexcept;

  NodeId add_object(const ObjectFacts& object);

  // The two halves of that, which may run on two threads. Each must be given every object, in the
  // same order. References follow the first, and the second takes all the other facts.
  NodeId place_object(Address address, uint64_t bytes);
  void describe_object(const ObjectFacts& object);

  // From the object that was added last.
  void add_references(std::span<const Address> targets, EdgeNote note = {}) {
    if (!columns().edges) return;
    const size_t first = graph_.targets_.size();
    graph_.targets_.grow_to(first + targets.size());
    uint32_t* codes = graph_.targets_.begin() + first;
    for (size_t i = 0; i < targets.size(); ++i) codes[i] = codes_.encode(targets[i], first + i);
    if (note.name == 0 && note.conservative == 0) return;
    for (size_t i = 0; i < targets.size(); ++i) add_note(first + i, note);
  }
  void add_reference(Address target, EdgeNote note = {}) {
    if (!columns().edges) return;
    const size_t edge = graph_.targets_.size();
    graph_.targets_.push_back(codes_.encode(target, edge));
    add_note(edge, note);
  }

  void add_root(std::string_view set_name, Address target, bool conservative = false);

  // For a reader that knows the numbers that its objects will get, which spares finish() a search
  // for each reference. Every number must be added, and no target may be given by address.
  void add_reference(NodeId target, EdgeNote note) {
    if (!columns().edges) return;
    is_numbered_ = true;
    graph_.targets_.push_back(target);
    add_note(graph_.targets_.size() - 1, note);
  }
  void add_root(std::string_view set_name, NodeId target, bool conservative);

  // For a reference that was added with no note. They are counted from 0, and noted in order.
  void add_note(size_t edge, EdgeNote note) {
    const uint32_t number = note.name * 2U + note.conservative;
    if (number == 0 || !columns().edge_notes) return;
    if (number == HeapGraph::kClassName * 2) {
      graph_.class_edges_.grow_to(edge);
      graph_.class_edges_.insert(edge);
    } else {
      if (graph_.notes_.size() < edge) graph_.notes_.grow_to(edge);
      graph_.notes_.push_back(number);
    }
  }

  // For an input that leaves out the root of the finalizers: the lists that may be theirs.
  void guess_finalizers(std::vector<NodeId> lists) { possible_finalizers_ = std::move(lists); }

  HeapGraph finish(Monitor& monitor) &&;

 private:
  struct Correction {
    NodeId node;
    std::string start;
    uint64_t hash;
  };

  uint32_t root_set(std::string_view name, bool conservative);
  void add_text(const ObjectFacts& object);
  void seal_columns();
  void apply(const Correction& correction);
  void merge_types();
  void drop_references(std::vector<uint32_t> dangling);
  void resolve_roots(const AddressIndex& index);

  HeapGraph graph_;
  bool is_numbered_ = false;
  uint64_t total_bytes_ = 0;
  AddressCodes codes_;  // until finish(), the graph's targets are these, unless they are numbered
  std::vector<Correction> corrections_;
  std::vector<NodeId> possible_finalizers_;
  std::vector<std::vector<Address>> root_targets_;
  std::map<std::string, uint32_t, std::less<>> root_set_ids_;
  std::map<std::string, uint32_t, std::less<>> edge_name_ids_;
  std::map<std::tuple<uint32_t, std::string, std::string>, SiteId> site_ids_;
};

}  // namespace biopsy
