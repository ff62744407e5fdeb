#include "attach/debugger/debugger_front_end.h"

#include "attach/cli/own_folder.h"
#include "attach/debugger/debugger_target.h"
#include "attach/targets/ptrace_target.h"
#include "base/text.h"

namespace biopsy {

std::unique_ptr<Target> DebuggerFrontEnd::process_at_hand() {
  if (debugger_.pid() == 0) return nullptr;
  return std::make_unique<DebuggerTarget>(debugger_, own_folder() + "biopsy");
}

std::optional<ProcessStop> DebuggerFrontEnd::process_stop() {
  const int pid = debugger_.pid();
  if (pid == 0) return std::nullopt;
  return ProcessStop{pid, debugger_.stop_count()};
}

std::unique_ptr<Target> DebuggerFrontEnd::open_process(int pid) {
  if (pid == debugger_.pid()) return process_at_hand();
  return std::make_unique<PtraceTarget>(pid, own_folder() + "biopsy");
}

void DebuggerFrontEnd::show_stack(const std::optional<Registers>& registers,
                                  const std::string& name) {
  std::vector<std::string> entries;
  if (registers) {
    for (const auto& [key, value] : machine::named_values(*registers)) {
      entries.push_back("\"" + key + "\": " + std::to_string(value));
    }
  }
  debugger_.show_stack("{" + join(entries, ", ") + "}", printable(name));
}

}  // namespace biopsy
