#pragma once

#include <optional>
#include <string>

#include "profile/recording.h"

namespace biopsy {

// Adds what another process's profiler recorded. With `process`, that becomes its owners' label.
// Throws an Error if the two do not count the same thing.
void merge_into(Recording& whole, const Recording& part,
                const std::optional<std::string>& process = std::nullopt);

}  // namespace biopsy
