#include "commands/fibers/fibers_watch.h"

#include "commands/cli/live_screen.h"
#include "report/fibers/fiber_changes.h"

namespace biopsy {

std::unique_ptr<Report> watch_fibers(Invocation& invocation, FiberLooks& looks,
                                     const FibersReport::View& view, Duration interval,
                                     std::optional<Duration> duration) {
  const auto start = Clock::now();
  FiberChanges changes;
  return redraw_until_failure(
      invocation, [&] { return std::make_unique<FibersReport>(looks.look_again(), view); },
      [&](const Report& report) {
        return changes.next_screen(dynamic_cast<const FibersReport&>(report));
      },
      [&] { return (!duration || Clock::now() - start < *duration) && looks.let_run(interval); });
}

}  // namespace biopsy
