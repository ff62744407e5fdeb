#include "attach/cli/host_check.h"

#include <fmt/core.h>
#include <linux/capability.h>

#include "attach/arch/machine.h"
#include "attach/cli/carried_files.h"
#include "attach/cli/own_folder.h"
#include "attach/cli/plugins.h"
#include "attach/procfs/proc.h"

namespace biopsy {
namespace {

Finding examine_architecture() {
  try {
    machine::require_supported();
    return {"architecture", true, std::string(architecture_of(kOwnProcessor).name)};
  } catch (const Error& error) {
    return {"architecture", false, error.what(), error.next_step()};
  }
}

Finding examine_permissions(const std::string& proc_folder) {
  const proc::Fields ours(proc_folder + "/self/status");
  const uint64_t yama = proc::yama_scope(proc_folder);
  if (yama >= 3) {
    return {"permissions", false, "Yama forbids all attaching (kernel.yama.ptrace_scope is 3)",
            "Only a reboot with a lower setting changes that."};
  }
  if (ours.has_capability(CAP_SYS_PTRACE)) {
    return {"permissions", true, "we have CAP_SYS_PTRACE, and may attach to any process"};
  }
  if (yama == 0) {
    return {
        "permissions", true,
        fmt::format("we may attach to the processes of uid {}", ours.number("Uid").value_or(0))};
  }
  return {"permissions", false,
          fmt::format("Yama restricts attaching (kernel.yama.ptrace_scope is {})", yama),
          "Run biopsy with sudo, or: sudo sysctl kernel.yama.ptrace_scope=0"};
}

Finding examine_plugin(const Plugin& plugin) {
  try {
    if (is_carried(plugin.file)) return {plugin.debugger, true, "biopsy " + plugin.word};
    return {plugin.debugger, true, plugin.load_line(own_folder())};
  } catch (const Error& error) {
    return {plugin.debugger, false, error.what(), error.next_step()};
  }
}

}  // namespace

std::vector<Finding> examine_host(const std::string& proc_folder) {
  std::vector<Finding> findings{examine_architecture(), examine_permissions(proc_folder)};
  for (const Plugin& plugin : plugins()) findings.push_back(examine_plugin(plugin));
  return findings;
}

}  // namespace biopsy
