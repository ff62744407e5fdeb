#pragma once

#include <functional>
#include <string>

#include "commands/cli/invocation.h"

namespace biopsy {

// For results that must be seen while the command runs, which LLDB would hold back.
inline FrontEnd::Stream stream_for_updates(const FrontEnd& front_end) {
  return front_end.is_debugger() ? FrontEnd::Stream::kProgress : FrontEnd::Stream::kResult;
}

// On a terminal, draws over the last screen, without wrapping or scrolling; an empty one clears it.
// Elsewhere the screens follow one another.
void show_screen(FrontEnd& front_end, FrontEnd::Stream stream, const std::string& screen);

// For --watch: shows a fresh report after each `wait`, until that gives false or Ctrl-C comes.
// Gives the first report that has found a failure, or null.
std::unique_ptr<Report> redraw_until_failure(
    const Invocation& invocation, const std::function<std::unique_ptr<Report>()>& look,
    const std::function<Document(const Report&)>& screen_of, const std::function<bool()>& wait);

}  // namespace biopsy
