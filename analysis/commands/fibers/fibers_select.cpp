#include "commands/cli/invocation.h"
#include "commands/table.h"
#include "fibers/selection.h"
#include "report/fibers/fiber_selection_report.h"
#include "report/fibers/fiber_text.h"
#include "workflows/fibers/fiber_looks.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  FrontEnd& front_end = invocation.front_end();
  if (!front_end.is_debugger()) {
    throw UsageError("fibers select works only in gdb and LLDB.",
                     "Here, use: biopsy fibers ID -p PID");
  }
  front_end.show_stack(std::nullopt, "");
  if (invocation.arguments().operands().empty()) {
    return std::make_unique<FiberSelectionReport>(Address(), "");
  }
  const std::unique_ptr<Target> target = invocation.open_target();
  const Runtime& runtime = invocation.runtimes().detect(*target);
  FiberLooks looks(runtime, *target, {.reachability = false}, invocation.monitor());
  const auto& selector = runtime.require<FiberSelector>(*target);
  const FiberSnapshot snapshot = looks.look_once();
  const Fiber& fiber = find_fiber(snapshot, invocation.arguments().operands().front());
  if (fiber.thread != 0) {
    throw Error("fiber " + label_of(fiber) + " is not parked: it is on thread " +
                    std::to_string(fiber.thread) + ".",
                "Select that thread with the debugger's own command.");
  }
  front_end.show_stack(selector.saved_registers(*target, fiber.id), label_of(fiber));
  return std::make_unique<FiberSelectionReport>(fiber.id, label_of(fiber));
}

}  // namespace

Command fibers_select_command() {
  return {.name = "fibers select",
          .operands = "[ID]",
          .most_operands = 1,
          .summary = "point the debugger's bt, up and print at a parked Crystal fiber",
          .details = R"(
ID is a fiber's id or name. Only the debugger's view changes, never the program,
and it changes back when the program resumes or when no ID is given.

  (gdb) fibers select "Worker 5")",
          .run = run};
}

}  // namespace biopsy
