#pragma once

#include <functional>
#include <span>

#include "base/monitor.h"
#include "ruby/heap/listing/heap_view.h"

namespace biopsy::ruby {

// The slots of a heap that stands still, and which of them hold an object.
class SlotIndex {
 public:
  // Throws an Error unless every page is there.
  SlotIndex(HeapView& view, Monitor& monitor);

  bool is_in_a_page(uint64_t word) const { return numbers_.contains(word / page_bytes_); }
  bool is_object(uint64_t word) const;

  // Throws an Error if the collector has moved an object from there, and is yet to say so.
  void check_not_moved(uint64_t word) const;

  // Throws an Error once far more words are read than there are, as when many objects claim the
  // same memory for their own.
  void count_words(uint64_t count) const;

  // In address order, each with the words of its slot.
  void for_each_object(const std::function<void(Address, std::span<const uint64_t>)>& visit) const;

  // The collector's own structs, which point at objects without holding them.
  const std::vector<uint64_t>& records() const { return records_; }

 private:
  struct Page {
    Address first;
    uint64_t slot_bytes = 0;
    uint64_t slots = 0;
    uint64_t earlier_slots = 0;
  };

  Error damaged(Address page) const;

  HeapView& view_;
  Monitor& monitor_;
  uint64_t page_bytes_ = 0;
  mutable uint64_t words_left_ = 0;
  std::vector<uint64_t> records_;
  std::vector<Page> pages_;
  std::unordered_map<uint64_t, uint32_t> numbers_;
  std::vector<bool> is_taken_;
};

}  // namespace biopsy::ruby
