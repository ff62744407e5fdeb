#pragma once

#include <memory>

#include "profile/profiler.h"
#include "target/target.h"

namespace biopsy::ruby {

// Counts and times every call, with hooks in the target that remove themselves.
std::unique_ptr<Profiler> open_exact_profiler(Target& target, const ProfileOptions& options,
                                              Recording& recording, Monitor& monitor);

}  // namespace biopsy::ruby
