#include "attach/debugger_front_end.h"

#include "attach/debugger_target.h"
#include "attach/ptrace_target.h"

namespace biopsy {
namespace {

// From the mappings, since the loader keeps a relative path and the user may have changed folder.
std::string executable_beside_plugin() {
  const auto mappings = parse_mappings(read_whole_file("/proc/self/maps").value_or(""));
  const Mapping* plugin =
      find_mapping(mappings, Address(reinterpret_cast<uint64_t>(&executable_beside_plugin)));
  const std::string path = plugin != nullptr ? plugin->path : "";
  return path.substr(0, path.rfind('/') + 1) + "biopsy";
}

}  // namespace

std::unique_ptr<Target> DebuggerFrontEnd::process_at_hand() {
  if (debugger_.pid() == 0) return nullptr;
  return std::make_unique<DebuggerTarget>(debugger_, executable_beside_plugin());
}

std::optional<ProcessStop> DebuggerFrontEnd::process_stop() {
  const int pid = debugger_.pid();
  if (pid == 0) return std::nullopt;
  return ProcessStop{pid, debugger_.stop_count()};
}

std::unique_ptr<Target> DebuggerFrontEnd::open_process(int pid) {
  if (pid == debugger_.pid()) return process_at_hand();
  return std::make_unique<PtraceTarget>(pid, executable_beside_plugin());
}

}  // namespace biopsy
