#include "attach/host_check.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <unistd.h>

#include "attach/machine.h"
#include "attach/proc.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "target/mapping.h"

namespace biopsy {
namespace {

Finding examine_architecture() {
  try {
    machine::require_supported();
    return {"architecture", true, "x86-64"};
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

Finding examine_plugin(std::string topic, const std::string& file, const char* command) {
  const std::string path = own_folder() + file;
  if (access(path.c_str(), R_OK) == 0) return {std::move(topic), true, command + path};
  return {std::move(topic), false, fmt::format("there is no {} in {}", file, own_folder()),
          "Build it with scripts/build. The shell commands work without it."};
}

}  // namespace

std::vector<Finding> examine_host(const std::string& proc_folder) {
  return {examine_architecture(), examine_permissions(proc_folder),
          examine_plugin("gdb", "biopsy-gdb.py", "source "),
          examine_plugin("LLDB", "libbiopsy-lldb.so", "plugin load ")};
}

// From the mappings, since the loader keeps a relative path and the user may have changed folder.
std::string own_folder() {
  const auto mappings = parse_mappings(read_whole_file("/proc/self/maps").value_or(""));
  const Mapping* ours = find_mapping(mappings, Address(reinterpret_cast<uint64_t>(&own_folder)));
  return ours != nullptr ? ours->path.substr(0, ours->path.rfind('/') + 1) : "";
}

}  // namespace biopsy
