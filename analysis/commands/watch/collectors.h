#pragma once

#include "runtime/runtime.h"

// Runtime::open_collector for each runtime.
namespace biopsy {

ReadCollector open_ruby_collector(const Target& target);
ReadCollector open_crystal_collector(const Target& target);

}  // namespace biopsy
