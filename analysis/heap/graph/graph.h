#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "heap/graph/flat_array.h"

namespace biopsy {

// Objects are numbered from 0 in the order of their input. Roots are not objects.
using NodeId = uint32_t;
using TypeId = uint32_t;
using SiteId = uint32_t;

inline constexpr NodeId kNoNode = UINT32_MAX;
inline constexpr SiteId kNoSite = 0;
inline constexpr uint32_t kNoGeneration = UINT32_MAX;
inline constexpr uint32_t kNoLength = UINT32_MAX;

// What a graph keeps besides each object's address, size, type and kind. Asking a graph for a
// column that it lacks gives "unknown".
struct HeapColumns {
  bool edges = true;         // references and roots
  bool edge_notes = false;   // a name and a conservative mark for each reference
  bool labels = true;        // length() and text()
  bool sites = false;        // site(), generation() and listed_references()
  bool hashes = false;       // value_hash()
  uint32_t text_bytes = 32;  // how much of a string is kept; names are kept whole

  static HeapColumns all() { return {true, true, true, true, true, 256}; }
};

enum class ObjectKind : uint8_t { kPlain, kString, kArray, kMap, kClass, kInternal };

// Where an object was allocated. Empty strings and a zero line mean "unknown".
struct AllocationSite {
  std::string file;
  uint32_t line = 0;
  std::string method;
};

// One of the runtime's reasons to keep objects, such as "vm" or "global_tbl".
struct RootSet {
  std::string name;
  bool conservative = false;  // words that only look like pointers, as on a machine stack
  std::vector<NodeId> objects;
};

struct EdgeNote {
  uint32_t name : 31 = 0;  // for HeapGraph::edge_name(); 0 is no name
  uint32_t conservative : 1 = 0;
};

// A heap's objects and references, whatever the runtime. Made by GraphBuilder, then read-only.
class HeapGraph {
 public:
  const HeapColumns& columns() const { return columns_; }
  NodeId object_count() const { return static_cast<NodeId>(addresses_.size()); }

  Address address(NodeId node) const { return addresses_[node]; }
  std::span<const Address> addresses() const { return addresses_.slice(0, addresses_.size()); }
  ObjectKind kind(NodeId node) const { return kinds_[node]; }
  uint64_t bytes(NodeId node) const {
    return sizes_[node] == kHugeSize ? huge_sizes_.at(node) : sizes_[node];
  }

  void prefetch_bytes(NodeId node) const { __builtin_prefetch(&sizes_[node]); }

  // Types are told apart by name, so two classes of one name are one type.
  TypeId type(NodeId node) const { return types_[node]; }
  void prefetch_type(NodeId node) const { __builtin_prefetch(&types_[node]); }
  const std::vector<std::string>& type_names() const { return type_names_; }
  const std::string& type_name(NodeId node) const { return type_names_[types_[node]]; }

  // Whether its objects wrap native memory, which their size may leave out.
  bool wraps_native_memory(TypeId type) const { return native_types_.contains(type); }

  // The table of an allocation tracer, whose growth is not the program's; or kNoNode.
  NodeId tracer() const { return tracer_; }

  // In the input's order; a target may repeat.
  std::span<const NodeId> references(NodeId node) const {
    if (!columns_.edges) return {};
    return targets_.slice(edge_starts_[node], edge_starts_[node + 1]);
  }
  void prefetch_place_of_references(NodeId node) const {
    __builtin_prefetch(edge_starts_.begin() + node);
  }
  size_t edge_count() const { return targets_.size(); }

  // About references(node)[index].
  EdgeNote edge_note(NodeId node, size_t index) const {
    return notes_.empty() ? EdgeNote() : notes_[edge_starts_[node] + index];
  }
  const std::string& edge_name(EdgeNote note) const { return edge_names_[note.name]; }

  const std::vector<RootSet>& root_sets() const { return root_sets_; }
  std::vector<NodeId> roots() const;

  // The input named no roots, so the one root set holds the objects that no other leads to, and
  // nothing can be said about what is garbage.
  bool roots_are_inferred() const { return roots_are_inferred_; }

  // References to addresses that hold no object, which are not in the graph. The last of an
  // internal object's does not count, as that may be any word.
  uint64_t dangling_references() const { return dangling_references_; }

  // Objects at the address of an earlier one. References lead to the earlier one.
  uint64_t repeated_addresses() const { return repeated_addresses_; }

  // A string's bytes, an array's items or a map's entries.
  std::optional<uint32_t> length(NodeId node) const;

  // The start of a string, a class's name, or the runtime's word for an internal object. Raw bytes.
  std::string_view text(NodeId node) const;

  // Tells an object from others of its type: `"abc…"`, `3 items`, `Order`. May be empty.
  // Where more of a string was kept for searching, it is cut to `string_bytes`.
  std::string label(NodeId node, size_t string_bytes = HeapColumns().text_bytes) const;

  // hash_bytes() of a whole string; 0 where the input does not give its content.
  uint64_t value_hash(NodeId node) const { return columns_.hashes ? hashes_[node] : 0; }

  // An index into sites(), whose first entry stands for kNoSite.
  SiteId site(NodeId node) const { return columns_.sites ? site_ids_[node] : kNoSite; }
  const std::vector<AllocationSite>& sites() const { return sites_; }

  // How many collections had run when the object was allocated, or kNoGeneration.
  uint32_t generation(NodeId node) const {
    return columns_.sites ? generations_[node] : kNoGeneration;
  }

  // How many references the input listed, dangling ones included. Needs no edges.
  uint32_t listed_references(NodeId node) const {
    return columns_.sites ? listed_references_[node] : 0;
  }

 private:
  friend class GraphBuilder;
  static constexpr uint32_t kHugeSize = UINT32_MAX;

  HeapColumns columns_;
  FlatArray<Address> addresses_;
  FlatArray<uint32_t> sizes_;
  std::map<NodeId, uint64_t> huge_sizes_;
  FlatArray<ObjectKind> kinds_;
  FlatArray<TypeId> types_;
  std::vector<std::string> type_names_;
  std::set<TypeId> native_types_;
  NodeId tracer_ = kNoNode;

  FlatArray<uint32_t> edge_starts_;
  FlatArray<NodeId> targets_;
  FlatArray<EdgeNote> notes_;
  std::vector<std::string> edge_names_;
  std::vector<RootSet> root_sets_;
  bool roots_are_inferred_ = false;
  uint64_t dangling_references_ = 0;
  uint64_t repeated_addresses_ = 0;

  FlatArray<uint32_t> lengths_;
  FlatArray<uint32_t> text_starts_;
  FlatArray<char> texts_;
  FlatArray<uint64_t> hashes_;
  FlatArray<SiteId> site_ids_;
  std::vector<AllocationSite> sites_;
  FlatArray<uint32_t> generations_;
  FlatArray<uint32_t> listed_references_;
};

}  // namespace biopsy
