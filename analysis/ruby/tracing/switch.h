#pragma once

#include "runtime/tracing_switch.h"

namespace biopsy::ruby {

// Allocation tracing, the section "alloc". All of its state is in the target.
extern const TracingSwitch kTracing;

}  // namespace biopsy::ruby
