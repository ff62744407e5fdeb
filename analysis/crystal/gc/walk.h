#pragma once

#include <functional>
#include <span>

#include "crystal/gc/blocks.h"
#include "crystal/gc/roots.h"
#include "heap/graph/graph_builder.h"

namespace biopsy::crystal::gc {

// Reads an extent of any size, and hands over each part with its address.
void read_in_parts(const Memory& memory, Extent extent, Monitor& monitor,
                   const std::function<void(Address, std::span<const Address>)>& use);

// Fills in the type, and whatever else it knows, of an object whose address and size are set.
// `words` are its content; a pointer-free object is not read, and has none.
using Describe = std::function<void(ObjectFacts& object, std::span<const Address> words)>;

// Adds the heap to `builder`, by reads alone, from memory that stands still.
//
// Every word that points anywhere into an object is a reference. The collector's inverted
// pointers, to what has a finalizer or a WeakRef, are references named "weak".
//
// Each area is an internal object of no size, whose type is name_of() its kind. A fiber refers to
// its stack, and so does whatever points into that. The other areas are the roots, with the
// uncollectable objects.
void walk_heap(const Memory& memory, const Blocks& blocks, const std::vector<Area>& areas,
               const Describe& describe, GraphBuilder& builder, Monitor& monitor);

}  // namespace biopsy::crystal::gc
