#pragma once

#include <optional>
#include <vector>

#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// The collector's list of its pages.
struct HeapPages {
  uint64_t bytes = 0;         // of each, and its alignment
  uint64_t back_pointer = 0;  // where a page's record points at the page
  std::vector<uint64_t> records;
  Address collector;  // the struct that has the list

  Address page_of(const Memory& memory, uint64_t record) const;
};

std::optional<HeapPages> find_heap_pages(const Memory& memory, const VmRoots& roots);

// As many as are readable.
std::vector<uint64_t> read_words(const Memory& memory, Address start, size_t count);

}  // namespace biopsy::ruby
