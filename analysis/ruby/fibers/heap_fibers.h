#pragma once

#include "base/monitor.h"
#include "ruby/values/objects.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

struct HeapFibers {
  std::vector<Address> fibers;  // their C structs
  std::vector<Address> queues;  // the objects, by which they hand each other work
};

// Ruby keeps no list of them, so this reads the whole heap, for which the target need not stand
// still. Nothing if the heap's pages cannot be found.
std::optional<HeapFibers> find_heap_fibers(const Memory& memory, const VmRoots& roots,
                                           Monitor& monitor);

// Of one type and class, in the same way. Garbage is among them.
std::vector<Address> find_objects(const Memory& memory, const VmRoots& roots, ValueType type,
                                  Address klass, Monitor& monitor);

// Reads only the list of them.
std::optional<uint64_t> count_heap_pages(const Memory& memory, const VmRoots& roots);

}  // namespace biopsy::ruby
