#pragma once

#include "attach/targets/held_process.h"
#include "target/trace_relay.h"

namespace biopsy::tracing {

// Target::open_trace_valve() for a process of this machine. The subject needs no stub.
std::shared_ptr<TraceValve> open_valve(const Access& access);

}  // namespace biopsy::tracing
