#pragma once

#include <vector>

#include "target/symbols/modules.h"

namespace biopsy::crystal::gc {

inline constexpr uint64_t kWordBytes = 8;

struct Extent {
  Address start;
  Address end;

  uint64_t bytes() const { return end - start; }
  bool contains(Address address) const { return address >= start && address < end; }
};

// The whole words of an extent that is known to be small. Throws UnreadableMemory.
std::vector<Address> read_words(const Memory& memory, Extent extent);

// Where a module keeps its variables.
std::vector<Extent> globals_of(const Module& module);

// The executable and every library.
std::vector<const Module*> all_modules(const Modules& modules);

}  // namespace biopsy::crystal::gc
