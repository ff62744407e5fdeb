#pragma once

#include "target/symbols/modules.h"
#include "target/trace_relay.h"

// What a trace that was switched on late does not say for itself.
namespace biopsy::crystal {

// For TraceRelay::Places. Null where the collector hides it.
Address find_mark_state(const Target& target, const Modules& modules);

// The spawn sites of the live fibers that have no name. None, after a warning, if they cannot be
// read. The stop is added to `pause`.
TraceRelay::LastLines spawn_site_lines(Target& target, Duration& pause, Monitor& monitor);

}  // namespace biopsy::crystal
