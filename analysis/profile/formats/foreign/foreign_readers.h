#pragma once

#include "profile/formats/reader.h"

namespace biopsy {

// A dump of Ruby's stackprof gem, as Marshal or as JSON.
bool is_stackprof(std::string_view bytes);
Recording read_stackprof(std::string_view bytes, Monitor& monitor);

// What Python's cProfile and profile modules write, and pstats reads.
bool is_cprofile(std::string_view bytes);
Recording read_cprofile(std::string_view bytes, Monitor& monitor);

// V8's .cpuprofile, from Chrome and Node.
bool is_cpuprofile(std::string_view bytes);
Recording read_cpuprofile(std::string_view bytes, Monitor& monitor);

}  // namespace biopsy
