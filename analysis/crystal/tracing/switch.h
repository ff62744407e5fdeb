#pragma once

#include <memory>

#include "fibers/cpu_time/probe.h"
#include "runtime/tracing_switch.h"

namespace biopsy::crystal {

// The tracing of a program that was built with -Dtracing.
extern const TracingSwitch kTracing;

// Switches on the scheduler's events, until the probe has finished or is gone. Null for a build
// without tracing.
std::unique_ptr<UsageProbe> tap_events(Target& target, Monitor& monitor);

}  // namespace biopsy::crystal
