#pragma once

#include "crystal/heap/describer.h"
#include "heap/graph/listing.h"

namespace biopsy::crystal {

// Lists what fill_graph() would add to a graph. It keeps nothing for each object, and reads the
// bytes of Strings as they are asked for.
class CellListing : public HeapListing {
 public:
  // What `findings` refers to must outlive this.
  CellListing(const Findings& findings, bool with_strings, Monitor& monitor);

  // Reachable, and of a class with no name.
  uint64_t unnamed_objects() const { return unnamed_objects_; }

  NodeId object_count() const override { return cells_.count() + stacks_.size(); }
  const std::vector<std::string>& type_names() const override { return describer_.type_names(); }
  std::span<const RootSet> root_sets() const override { return root_sets_; }
  Address address(NodeId node) const override;

  Entry open(NodeId node) override;
  NodeId target(size_t reference) const override;
  Note note(size_t reference) const override;
  std::string_view text(size_t from, size_t bytes) override;

 private:
  // Null for a cell.
  const Hold* stack_of(NodeId node) const {
    return node < cells_.count() ? nullptr : stacks_[node - cells_.count()];
  }

  const Memory& memory_;
  const Cells& cells_;
  const Identities& identities_;
  bool with_strings_;
  Describer describer_;
  std::vector<RootSet> root_sets_;
  std::vector<const Hold*> stacks_;
  uint64_t unnamed_objects_ = 0;

  NodeId node_ = 0;
  size_t block_ = 0;  // of the cell that was opened last
  ObjectFacts object_;
  std::span<const Link> links_;
  std::string window_;  // so that one read serves many Strings
  gc::Extent in_window_;
};

}  // namespace biopsy::crystal
