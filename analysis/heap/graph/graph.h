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
#include "heap/columns/bit_set.h"
#include "heap/columns/flat_array.h"
#include "heap/columns/packed_column.h"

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

  Address address(NodeId node) const { return Address(addresses_[node]); }
  const PackedColumn& addresses() const { return addresses_; }
  ObjectKind kind(NodeId node) const { return static_cast<ObjectKind>(types_[node] % kKinds); }
  uint64_t bytes(NodeId node) const { return sizes_[node]; }
  void prefetch_bytes(NodeId node) const { sizes_.prefetch(node); }

  // Types are told apart by name, so two classes of one name are one type.
  TypeId type(NodeId node) const { return merged_types_[types_[node] / kKinds]; }
  const std::vector<std::string>& type_names() const { return type_names_; }
  const std::string& type_name(NodeId node) const { return type_names_[type(node)]; }

  // Whether its objects wrap native memory, which their size may leave out.
  bool wraps_native_memory(TypeId type) const { return native_types_.contains(type); }

  // The table of an allocation tracer, whose growth is not the program's; or kNoNode.
  NodeId tracer() const { return tracer_; }

  // In the input's order; a target may repeat.
  std::span<const NodeId> references(NodeId node) const {
    const auto [first, end] = place_of_references(node);
    return targets_.slice(first, end);
  }
  void prefetch_place_of_references(NodeId node) const { edge_starts_.prefetch(node); }
  size_t edge_count() const { return targets_.size(); }

  // Those of all objects in a row, and where an object's start. object_count() gives the end.
  std::span<const NodeId> all_references() const { return targets_.slice(0, targets_.size()); }
  uint32_t first_reference(NodeId node) const { return columns_.edges ? edge_starts_[node] : 0; }
  std::pair<uint32_t, uint32_t> place_of_references(NodeId node) const {
    if (!columns_.edges) return {};
    return edge_starts_.pair_at(node);
  }

  // About references(node)[index].
  EdgeNote edge_note(NodeId node, size_t index) const {
    return columns_.edge_notes ? note_of(first_reference(node) + index) : EdgeNote();
  }

  // Whether some reference has a name other than "class".
  bool names_references() const { return notes_.bits_in_use() > 1; }

  // edge_note(node, index).conservative, which is quicker where no reference is.
  bool is_guess(NodeId node, size_t index) const {
    return (notes_.bits_in_use() & 1) != 0 && edge_note(node, index).conservative != 0;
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
  uint64_t value_hash(NodeId node) const;

  // An index into sites(), whose first entry stands for kNoSite.
  SiteId site(NodeId node) const { return columns_.sites ? site_ids_[node] : kNoSite; }
  const std::vector<AllocationSite>& sites() const { return sites_; }

  // How many collections had run when the object was allocated, or kNoGeneration.
  uint32_t generation(NodeId node) const {
    return columns_.sites ? static_cast<uint32_t>(generations_[node] - 1) : kNoGeneration;
  }

  // How many references the input listed, dangling ones included. Needs no edges.
  uint32_t listed_references(NodeId node) const {
    return columns_.sites ? listed_references_[node] : 0;
  }

 private:
  friend class GraphBuilder;
  static constexpr uint64_t kKinds = 8;
  static constexpr uint32_t kClassName = 1;  // the edge name "class"

  // A hash is stored, after its object's text, only if it is not that text's.
  enum HashPlace : uint8_t { kNoHash, kHashOfText, kHashAfterText };

  EdgeNote note_of(size_t edge) const;

  HeapColumns columns_;
  PackedColumn addresses_;
  PackedColumn sizes_;
  PackedColumn types_;  // the builder's id × kKinds + the kind
  std::vector<TypeId> merged_types_;
  std::vector<std::string> type_names_;
  std::set<TypeId> native_types_;
  NodeId tracer_ = kNoNode;

  PackedColumn edge_starts_;
  FlatArray<NodeId> targets_;

  // These two count the dangling references too.
  BitSet class_edges_;  // most inputs name no others
  PackedColumn notes_;  // name × 2 + conservative, up to the last other edge that has either
  std::vector<uint32_t> dropped_;  // for each dangling reference, how many edges come before it
  std::vector<std::string> edge_names_;
  std::vector<RootSet> root_sets_;
  bool roots_are_inferred_ = false;
  uint64_t dangling_references_ = 0;
  uint64_t repeated_addresses_ = 0;

  // Lengths and generations count from 1, so that "unknown" is a small number too.
  PackedColumn lengths_;
  PackedColumn text_starts_;
  FlatArray<char> texts_;
  PackedColumn hash_places_;
  PackedColumn site_ids_;
  std::vector<AllocationSite> sites_;
  PackedColumn generations_;
  PackedColumn listed_references_;
};

}  // namespace biopsy
