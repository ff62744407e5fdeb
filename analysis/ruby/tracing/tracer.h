#pragma once

#include <cstdint>

#include "target/target.h"

namespace biopsy::ruby {

// What objspace.so knows of allocation tracing, whoever started it.
struct Tracer {
  uint32_t starts = 0;  // that no stop has matched; it is on while there is one
  uint64_t sites = 0;   // how many objects it has a site for
  Address count;        // where that number is
  Address recorder;     // the word that points to the function which adds one; null if unknown
};

// By reads alone. All zero where tracing has never been on.
Tracer read_tracer(const Target& target);

}  // namespace biopsy::ruby
