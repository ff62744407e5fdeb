#pragma once

#include <span>

#include "base/io/json_writer.h"
#include "findings/limits.h"

namespace biopsy {

// "mappings: 45,420 of 65,530 (69%), by vm.max_map_count; 4m 10s left at the present rate"
std::string describe(const LimitOutlook& limit);

// "mappings 69%, 4m 10s left"
std::string describe_briefly(const LimitOutlook& limit);

// The one that is reached first, or else the fullest. Null if there is none.
const LimitOutlook* nearest_of(std::span<const LimitOutlook> limits);

// The key "limits".
void write_limits(JsonWriter& json, std::span<const LimitOutlook> limits);

// "it was OOM-killed"; empty if nothing is known.
std::string describe(const Ending& ending);

// "SIGKILL"
std::string name_of_signal(int signal);

}  // namespace biopsy
