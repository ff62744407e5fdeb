#pragma once

#include <functional>

#include "profile/allocations.h"
#include "target/target.h"

namespace biopsy::crystal {

// Hooks the allocator, lets the target run, takes the hooks out, and finds which of the recorded
// objects can still be reached. `on_start` is called once the hooks are in.
Allocations track_allocations(Target& target, const TrackOptions& options,
                              const std::function<void()>& on_start, Monitor& monitor);

}  // namespace biopsy::crystal
