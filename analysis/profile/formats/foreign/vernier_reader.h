#pragma once

#include "profile/formats/reader.h"

namespace biopsy {

// What the vernier gem writes: the Firefox profiler's processed format, with tables for each
// thread.
bool is_vernier(std::string_view bytes);
Recording read_vernier(std::string_view bytes, Monitor& monitor);

}  // namespace biopsy
