#pragma once

#include <string>
#include <vector>

#include "crystal/gc/still_heap.h"
#include "crystal/heap/cells.h"
#include "crystal/types/catalog.h"

namespace biopsy::crystal {

// What one variable, one module's other globals or one stack holds on the heap.
struct Hold {
  enum class Kind : uint8_t {
    kVariable,   // a class variable or a constant
    kCollector,  // what it never frees
    kGlobals,    // words of unknown meaning
    kFiberStack,
    kThreadStack,
  };

  Kind kind = Kind::kGlobals;
  std::string name;  // `Logger.@@values`, `fiber "worker 3"`
  Address stack;
  std::vector<Link> links;

  bool is_conservative() const { return kind >= Kind::kGlobals; }
};

// The roots, by name.
std::vector<Hold> find_holds(const gc::StillHeap& heap, const Catalog& catalog, const Cells& cells,
                             Monitor& monitor);

}  // namespace biopsy::crystal
