#include "commands/invocation.h"
#include "commands/runtimes.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "report/fibers_report.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::unique_ptr<Target> target = invocation.open_target();
  const Runtime& runtime = detect_runtime(*target);
  if (runtime.read_fibers == nullptr) throw unsupported(runtime, *target, "list its fibers");
  return std::make_unique<FibersReport>(runtime.read_fibers(*target, {}, invocation.monitor()),
                                        invocation.arguments().number(options::kCount));
}

}  // namespace

Command fibers_command() {
  return {.name = "fibers",
          .summary = "show what each fiber of a Crystal process is doing",
          .details =
              "Lists every fiber with its name, state, spawn site and stack. Fibers from one\n"
              "spawn with the same stack are one row. The process is paused only while its\n"
              "stacks are copied, and runs no code for biopsy.\n"
              "\n"
              "  biopsy fibers -p 4211",
          .options = {options::kPid, options::kMaxPause, options::kCount},
          .run = run};
}

}  // namespace biopsy
