#pragma once

#include "commands/cli/invocation.h"
#include "report/fibers/fibers_report.h"
#include "workflows/fibers/fiber_looks.h"

namespace biopsy {

// Redraws until Ctrl-C, a breakpoint or the end of `duration`. Gives a report only for the look
// that met --fail-on.
std::unique_ptr<Report> watch_fibers(Invocation& invocation, FiberLooks& looks,
                                     const FibersReport::View& view, Duration interval,
                                     std::optional<Duration> duration);

}  // namespace biopsy
