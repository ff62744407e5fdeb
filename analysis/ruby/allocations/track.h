#pragma once

#include <functional>

#include "profile/allocations.h"
#include "target/target.h"

namespace biopsy::ruby {

// Tracks malloc and mmap. Each stack has the C frames that Ruby code has called, and then Ruby's.
Allocations track_allocations(Target& target, const TrackOptions& options,
                              const std::function<void()>& on_start, Monitor& monitor);

}  // namespace biopsy::ruby
