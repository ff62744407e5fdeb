#pragma once

#include "commands/cli/invocation.h"

// What the commands that let a target run, and record it, have in common.
namespace biopsy {

// Of -d, or else `usual`. Throws a UsageError where --timeout would throw the recording away.
std::optional<Duration> recording_duration(const Arguments& arguments,
                                           std::optional<Duration> usual = std::nullopt);

}  // namespace biopsy
