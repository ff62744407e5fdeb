#include "commands/cli/live_screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace biopsy {

void show_screen(FrontEnd& front_end, FrontEnd::Stream stream, const std::string& screen) {
  if (!front_end.is_terminal(stream)) {
    return front_end.print(stream, screen.empty() ? "" : screen + "\n");
  }
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  std::string text = "\x1b[H\x1b[?7l";
  size_t start = 0;
  for (int row = 1; start < screen.size() && (size.ws_row == 0 || row < size.ws_row); ++row) {
    const size_t end = screen.find('\n', start);
    text += "\x1b[K" + screen.substr(start, end + 1 - start);
    start = end + 1;
  }
  front_end.print(stream, text + "\x1b[J\x1b[?7h");
}

}  // namespace biopsy
