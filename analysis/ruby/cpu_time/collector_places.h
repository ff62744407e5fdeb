#pragma once

#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// Where the collector tells what it does. Each is null if it is unknown.
struct CollectorPlaces {
  Address flag;  // a byte that has `mask` set while it runs
  uint8_t mask = 0;
  Address count;  // of its runs
};

CollectorPlaces find_collector(const Memory& memory, const Interpreter& ruby, const VmRoots& roots);

}  // namespace biopsy::ruby
