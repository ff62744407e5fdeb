#pragma once

#include <string>

#include "commands/front_end.h"

namespace biopsy {

// On a terminal, draws over the last screen, without wrapping or scrolling; an empty one clears it.
// Elsewhere the screens follow one another.
void show_screen(FrontEnd& front_end, FrontEnd::Stream stream, const std::string& screen);

}  // namespace biopsy
