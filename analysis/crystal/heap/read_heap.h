#pragma once

#include <functional>
#include <string>

#include "heap/graph/listing.h"
#include "target/target.h"

namespace biopsy::crystal {

struct HeapOptions {
  std::string symbols_file;
};

// What the graph does not hold.
struct HeapTotals {
  Duration pause{};
  uint64_t heap_bytes = 0;   // all that the collector has mapped
  uint64_t slack_bytes = 0;  // free slots and the unusable ends of the blocks in use
};

// Adds every object of a process or a core to an empty `builder`, with its type, label and
// references, and the named roots. A live process stands still only while it is copied.
HeapTotals read_heap(Target& target, const HeapOptions& options, GraphBuilder& builder,
                     Monitor& monitor);

// Calls `use` once with the same, in a fraction of the memory. The copy lives until `use` returns.
void list_heap(Target& target, const HeapOptions& options, bool with_strings,
               const std::function<void(HeapListing&, const HeapTotals&)>& use, Monitor& monitor);

}  // namespace biopsy::crystal
