#include "commands/fibers_watch.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "commands/outputs.h"
#include "commands/shared_options.h"
#include "report/fiber_changes.h"
#include "report/markdown.h"
#include "report/plain_text.h"

namespace biopsy {
namespace {

using Stream = FrontEnd::Stream;

// Over the last screen, without wrapping or scrolling.
std::string in_place(const std::string& screen) {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  std::string text = "\x1b[H\x1b[?7l";
  size_t start = 0;
  for (int row = 1; start < screen.size() && (size.ws_row == 0 || row < size.ws_row); ++row) {
    const size_t end = screen.find('\n', start);
    text += "\x1b[K" + screen.substr(start, end + 1 - start);
    start = end + 1;
  }
  return text + "\x1b[J\x1b[?7h";
}

void show(Invocation& invocation, const FibersReport& report, FiberChanges& changes) {
  FrontEnd& front_end = invocation.front_end();
  const std::string format = invocation.arguments().text(options::kFormat).value_or("text");
  // LLDB holds results back until a command ends.
  const Stream stream = front_end.is_debugger() ? Stream::kProgress : Stream::kResult;
  StringSink screen;
  if (invocation.arguments().has(options::kJson) || format_named(format) == Format::kJson) {
    render(report, Format::kJson, Colour::kOff, screen);
    return front_end.print(stream, screen.text());
  }
  if (format_named(format) == Format::kMarkdown) {
    write_markdown(changes.next_screen(report), screen);
    return front_end.print(stream, screen.text() + "\n");
  }
  write_text(changes.next_screen(report), colour_for(front_end), screen);
  front_end.print(stream,
                  front_end.is_terminal(stream) ? in_place(screen.text()) : screen.text() + "\n");
}

}  // namespace

std::unique_ptr<Report> watch_fibers(Invocation& invocation, FiberLooks& looks,
                                     const FibersReport::View& view, Duration interval,
                                     std::optional<Duration> duration) {
  if (invocation.arguments().has(options::kOutput)) {
    throw UsageError("--watch has no one result to write.", "Redirect its output instead of -o.");
  }
  const auto start = Clock::now();
  FiberChanges changes;
  try {
    do {
      auto report = std::make_unique<FibersReport>(looks.look_again(), view);
      if (report->found_failure()) return report;
      show(invocation, *report, changes);
    } while ((!duration || Clock::now() - start < *duration) && looks.let_run(interval));
  } catch (const Cancelled&) {
    return nullptr;  // the usual way to end
  }
  return nullptr;
}

}  // namespace biopsy
