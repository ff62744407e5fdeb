#include "commands/fibers/fibers_watch.h"

#include "commands/cli/live_screen.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "report/fibers/fiber_changes.h"
#include "report/render/markdown.h"
#include "report/render/plain_text.h"

namespace biopsy {
namespace {

void show(Invocation& invocation, const FibersReport& report, FiberChanges& changes) {
  FrontEnd& front_end = invocation.front_end();
  const FrontEnd::Stream stream = stream_for_updates(front_end);
  StringSink screen;
  if (invocation.writes(Format::kJson)) {
    render(report, Format::kJson, Colour::kOff, screen);
    return front_end.print(stream, screen.text());
  }
  if (invocation.writes(Format::kMarkdown)) {
    write_markdown(changes.next_screen(report), screen);
    return front_end.print(stream, screen.text() + "\n");
  }
  write_text(changes.next_screen(report), colour_for(front_end), screen);
  show_screen(front_end, stream, screen.text());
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
