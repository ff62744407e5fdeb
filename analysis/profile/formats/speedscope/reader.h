#pragma once

#include "profile/formats/reader.h"

namespace biopsy::speedscope {

bool recognizes(std::string_view bytes);
Recording read(std::string_view bytes, Monitor& monitor);

}  // namespace biopsy::speedscope
