#pragma once

#include "base/io/sink.h"
#include "base/monitor.h"
#include "heap/graph/listing.h"
#include "heap/heap.h"

namespace biopsy {

// Writes a heap in the line format of Ruby's ObjectSpace.dump_all, after a version record and with
// added keys (docs/internals/heap-dumps.md). Reading that gives the same graph. Every line is valid
// JSON.
void write_heap_dump(HeapListing& heap, const HeapOrigin& origin, Sink& out, Monitor& monitor);
void write_heap_dump(const Heap& heap, Sink& out, Monitor& monitor);

}  // namespace biopsy
