#pragma once

#include <memory>

#include "fibers/cpu_time/probe.h"
#include "runtime/tracing_switch.h"
#include "target/live_process.h"

namespace biopsy::crystal {

inline std::shared_ptr<TraceRelay> relay_of(Target& target) {
  return require_running(target, "tracing can be switched").open_trace_relay();
}

// The tracing of a program that was built with -Dtracing.
TracingStatus tracing_status(Target& target, Monitor& monitor);
TracingStatus tracing_on(Target& target, const TracingRequest& request, Monitor& monitor);
TracingStatus tracing_off(Target& target, Monitor& monitor);

// Switches on the scheduler's events, until the probe has finished or is gone. Null for a build
// without tracing.
std::unique_ptr<UsageProbe> tap_events(Target& target, Monitor& monitor);

}  // namespace biopsy::crystal
