#pragma once

#include <string>
#include <string_view>

#include "base/monitor.h"
#include "profile/recording.h"

namespace biopsy {

// A profile in any format that we know, told by its content. It may be compressed; "-" is
// standard input.
Recording read_profile(const std::string& path, Monitor& monitor);

// The same for content that is at hand, and not compressed. `name` is for messages.
Recording parse_profile(std::string_view bytes, const std::string& name, Monitor& monitor);

}  // namespace biopsy
