#pragma once

#include <string>

#include "commands/cli/front_end.h"

namespace biopsy {

// For results that must be seen while the command runs, which LLDB would hold back.
inline FrontEnd::Stream stream_for_updates(const FrontEnd& front_end) {
  return front_end.is_debugger() ? FrontEnd::Stream::kProgress : FrontEnd::Stream::kResult;
}

// On a terminal, draws over the last screen, without wrapping or scrolling; an empty one clears it.
// Elsewhere the screens follow one another.
void show_screen(FrontEnd& front_end, FrontEnd::Stream stream, const std::string& screen);

}  // namespace biopsy
