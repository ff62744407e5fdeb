#include "commands/cli/invocation.h"
#include "commands/cli/shared_options.h"
#include "commands/table.h"
#include "report/doctor/doctor_report.h"
#include "workflows/doctor/checkup.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  Checkup checkup{.host = invocation.front_end().examine_host()};
  const auto pid = invocation.arguments().text(options::kPid);
  if (pid || invocation.front_end().process_stop()) {
    checkup.target = pid ? "process " + *pid : "the debugger's process";
    check_up_on_process(invocation, invocation.arguments().text(options::kUnstripped).value_or(""),
                        checkup);
  }
  return std::make_unique<DoctorReport>(std::move(checkup));
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "check what works here and on a process, and how to fix the rest",
          .details = R"(
Checks this machine and, if there is one, a process: its runtime, version and
symbols, our permissions, and which commands will work on it. Each "no" comes
with its fix. The process is stopped briefly, and nothing is run in it.

  biopsy doctor -p 4211)",
          .options = {options::kPid, options::kUnstripped, options::kMaxPause, options::kSkipCheck},
          .run = run};
}

}  // namespace biopsy
