#pragma once

#include "runtime/tracing_switch.h"

namespace biopsy::ruby {

// Allocation tracing, the section "alloc". All of its state is in the target.
TracingStatus tracing_status(Target& target, Monitor& monitor);
TracingStatus tracing_on(Target& target, const TracingRequest& request, Monitor& monitor);
TracingStatus tracing_off(Target& target, Monitor& monitor);
std::optional<TracingLoad> tracing_load(const Target& target);

}  // namespace biopsy::ruby
