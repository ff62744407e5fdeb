#pragma once

#include "crystal/heap/classes.h"
#include "crystal/heap/holds.h"

namespace biopsy::crystal {

// What each cell is. Raw memory can start with any number, so a cell that could be an object is
// judged by who points at it, and by the other instances of its class.
class Identities {
 public:
  // `cells` and `classes` must outlive this.
  Identities(const Cells& cells, const Classes& classes, const std::vector<Hold>& holds,
             Monitor& monitor);

  bool is_reachable(CellId cell) const { return has(cell, kReachable); }
  bool is_object(CellId cell) const { return has(cell, kObject); }
  bool is_closure(CellId cell) const { return !is_object(cell) && has(cell, kAfterCode); }

  // The cell that a raw one belongs to, which may be raw too; or kNoCell.
  CellId owner(CellId cell) const { return owners_[cell] - 1; }

  // Whether a word may only happen to look like an address.
  bool is_guess(CellId holder, Link link) const;

 private:
  enum Flag : uint8_t {
    kReachable = 1,
    kObject = 2,
    kStorage = 4,     // of a container
    kClaimed = 8,     // some Pointer, Slice or Proc leads to its start
    kVouched = 16,    // some other word on the heap, or a variable, does
    kAfterCode = 32,  // a Proc does
    kHasLinks = 64,
  };

  // For each word of a class, how many more instances lead to raw memory than to objects.
  using Leanings = std::vector<int64_t>;

  bool has(CellId cell, uint8_t flags) const { return (flags_[cell] & flags) != 0; }

  // Garbage may point at a slot that has since been given to something else.
  bool is_witness(CellId holder, Link link) const {
    return is_reachable(holder) || !is_reachable(link.target);
  }

  const Class& class_of(CellId cell) const {
    return classes_[is_object(cell) ? cells_[cell].type_id : 0];
  }
  bool is_storage(const Class& type, CellId holder, const Link& link) const;
  bool is_raw_pointer(CellId holder, Link link) const;

  // Calls `use` with each cell that has links, in order.
  void for_each_holder(const auto& use) const;

  void mark(const std::vector<Hold>& holds, Monitor& monitor);
  void find_storage();
  void weigh_links(const std::vector<Hold>& holds);
  void drop_unlike_instances();
  void find_owners();

  const Cells& cells_;
  const Classes& classes_;
  FlatArray<uint8_t> flags_;
  FlatArray<CellId> owners_;  // counting from 1, so that pages without an owner stay untouched
  std::vector<Leanings> leanings_;  // by type id
};

}  // namespace biopsy::crystal
