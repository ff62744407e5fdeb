#pragma once

#include <optional>

#include "heap/graph/address_index.h"
#include "heap/queries/holders.h"
#include "heap/queries/source_lines.h"

namespace biopsy {

// Numbers for types and lines that mean the same in every dump of a diff.
struct SharedNames {
  std::map<std::string, uint32_t> types;
  SourceLines lines;
};

// What never changes in a traced object's life. Its address does, and passes to others after it.
struct Birth {
  uint32_t type = 0;
  uint32_t line = 0;
  uint32_t generation = 0;

  bool operator==(const Birth&) const = default;

  struct Hash {
    size_t operator()(const Birth& birth) const noexcept {
      return (uint64_t{birth.line} << 32 | birth.generation) * 0x9e3779b97f4a7c15 + birth.type;
    }
  };
};

// One dump of a diff.
class DiffSide {
 public:
  DiffSide(const HeapGraph& heap, SharedNames& names);

  // The slow part of making one, which may run beside another side's.
  void prepare(Monitor& monitor);

  uint32_t type(NodeId node) const { return types_[graph.type(node)]; }
  uint32_t line(NodeId node) const { return lines_[graph.site(node)]; }
  bool is_traced(NodeId node) const { return graph.generation(node) != kNoGeneration; }
  bool is_reachable(NodeId node) const { return holders_->is_reachable(node); }
  size_t reachable_count() const { return holders_->reachable_count(); }
  std::string holder(NodeId node) const { return holders_->name(node); }
  bool has_variables() const { return holders_->has_variables(); }
  void forget_variables() { holders_->forget_variables(); }
  NodeId find(Address address) const { return index_->find(address); }

  // The object at the address of another dump's, if it has that one's type, size and, for a string,
  // length. Else kNoNode.
  NodeId find_like(const DiffSide& other, NodeId node) const;

  Birth birth(NodeId node, bool with_type) const {
    return {with_type ? type(node) : 0, line(node), graph.generation(node)};
  }

  // Stands for the type and the line, or the type and the holder where there is no line.
  uint64_t group(NodeId node) const {
    const uint64_t place = line(node) != 0 ? line(node) : holders_->key(node);
    return place * 0x9e3779b97f4a7c15 + type(node);
  }

  bool has_generations() const { return traced_ > 0; }
  uint32_t oldest_generation() const { return oldest_; }
  uint32_t newest_generation() const { return newest_; }

  // Holds only what was allocated from some generation on, so most classes are not in it.
  bool is_partial() const {
    return graph.roots_are_inferred() && traced_ > 0 && traced_ == graph.object_count();
  }

  const HeapGraph& graph;

 private:
  std::vector<uint32_t> types_;
  std::vector<uint32_t> lines_;
  std::optional<Holders> holders_;
  std::optional<AddressIndex> index_;
  NodeId traced_ = 0;
  uint32_t oldest_ = kNoGeneration;
  uint32_t newest_ = 0;
};

}  // namespace biopsy
