#pragma once

#include "attach/targets/held_process.h"
#include "target/trace_relay.h"

namespace biopsy::tracing {

// LiveProcess::open_trace_relay() for a process of this machine. The subject needs no stub.
std::shared_ptr<TraceRelay> open_control(const Access& access);

}  // namespace biopsy::tracing
