#pragma once

#include "commands/fiber_looks.h"
#include "commands/invocation.h"
#include "report/fibers_report.h"

namespace biopsy {

// Redraws until Ctrl-C, a breakpoint or the end of `duration`. Gives a report only for the look
// that met --fail-on.
std::unique_ptr<Report> watch_fibers(Invocation& invocation, FiberLooks& looks,
                                     const FibersReport::View& view, Duration interval,
                                     std::optional<Duration> duration);

}  // namespace biopsy
