#pragma once

#include "profile/formats/reader.h"

namespace biopsy::pprof {

bool recognizes(std::string_view bytes);
Recording read(std::string_view bytes, Monitor& monitor);

}  // namespace biopsy::pprof
