#pragma once

#include <memory>

#include "target/target.h"

namespace biopsy {
class Profiler;
struct ProfileOptions;
struct Recording;
}  // namespace biopsy

namespace biopsy::crystal {

// Samples the stacks of a live process, which may be one that has yet to start its runtime.
std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                       Recording& recording, Monitor& monitor);

}  // namespace biopsy::crystal
