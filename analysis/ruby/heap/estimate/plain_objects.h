#pragma once

#include "ruby/heap/listing/heap_view.h"
#include "ruby/heap/listing/listed.h"

namespace biopsy::ruby {

// What reading alone gives exactly, as Ruby would count it.
struct PlainObject {
  uint64_t outside_bytes = 0;
  Address storage;  // the block that has its contents, if any
  uint32_t length = UINT32_MAX;
};

inline constexpr uint64_t kTableBytes = 56;  // of an st_table without its entries

PlainObject measure_table(HeapView& view, uint64_t table);

// Nothing for a class, for code, for a wrapped struct and the like. Throws UnreadableMemory.
std::optional<PlainObject> measure_plain(HeapView& view, Address object, uint64_t flags);

// Appends the references of such an object.
void append_plain_references(HeapView& view, Address object, uint64_t flags,
                             std::vector<uint64_t>& words);

}  // namespace biopsy::ruby
