#include "commands/cli/live_screen.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "report/render/markdown.h"
#include "report/render/plain_text.h"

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

std::unique_ptr<Report> redraw_until_failure(
    const Invocation& invocation, const std::function<std::unique_ptr<Report>()>& look,
    const std::function<Document(const Report&)>& screen_of,
    const std::function<bool()>& wait) try {
  if (invocation.arguments().has(options::kOutput)) {
    throw UsageError("--watch has no one result to write.", "Redirect its output instead of -o.");
  }
  FrontEnd& front_end = invocation.front_end();
  const FrontEnd::Stream stream = stream_for_updates(front_end);
  do {
    std::unique_ptr<Report> report = look();
    if (report->found_failure()) return report;
    StringSink screen;
    if (invocation.writes(Format::kJson)) {
      render(*report, Format::kJson, Colour::kOff, screen);
      front_end.print(stream, screen.text());
    } else if (invocation.writes(Format::kMarkdown)) {
      write_markdown(screen_of(*report), screen);
      front_end.print(stream, screen.text() + "\n");
    } else {
      write_text(screen_of(*report), colour_for(front_end), screen);
      show_screen(front_end, stream, screen.text());
    }
  } while (wait());
  return nullptr;
} catch (const Cancelled&) {
  return nullptr;  // the usual way to end
}

}  // namespace biopsy
