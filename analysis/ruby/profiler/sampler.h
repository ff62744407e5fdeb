#pragma once

#include <memory>

#include "profile/profiler.h"
#include "target/target.h"

namespace biopsy::ruby {

// Samples stacks by reads alone. The Ruby need not have started yet.
std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                       Recording& recording, Monitor& monitor);

}  // namespace biopsy::ruby
