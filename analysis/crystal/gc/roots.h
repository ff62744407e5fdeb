#pragma once

#include <string>

#include "crystal/fibers/fiber_sample.h"
#include "crystal/gc/tables.h"

namespace biopsy::crystal::gc {

// Memory and registers, outside the heap, whose words may point into it.
struct Area {
  enum class Kind : uint8_t { kGlobals, kFiberStack, kThreadStack, kMalloc };

  Kind kind = Kind::kGlobals;
  Extent extent;  // of a stack, only the part in use
  std::vector<Address> registers;
  Address fiber;  // whose stack it is
};

// "globals", as a root set and a type are named in the graph.
std::string name_of(Area::Kind kind);

// What the collector itself starts from: every module's globals, and the stacks and registers of
// fibers and threads. Stacks in the pool, and the collector's own threads, hold only stale words.
std::vector<Area> find_roots(const Modules& modules, const Tables& tables,
                             const std::vector<Thread>& threads, const FiberSample& sample);

// What glibc's malloc hands out. The collector ignores it, but C code may keep a pointer there to
// an object that something else keeps alive.
std::vector<Area> find_malloc_arenas(const Memory& memory, const std::vector<Mapping>& mappings,
                                     const Tables& tables);

}  // namespace biopsy::crystal::gc
