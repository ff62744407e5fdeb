#include "attach/targets/refusal.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>

#include "attach/procfs/proc.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr const char* kGetCapability =
    "Run biopsy with sudo. In a container, add the SYS_PTRACE capability, or run biopsy on the "
    "host.";

// The kernel wants the target's real, effective and saved ids all to be our real one.
bool same_ids(const proc::Fields& ours, const proc::Fields& theirs, std::string_view key) {
  const auto own = split(ours.text(key), '\t');
  const auto ids = split(theirs.text(key), '\t');
  return !own.empty() && ids.size() >= 3 && std::count(ids.begin(), ids.begin() + 3, own[0]) == 3;
}

std::pair<std::string, std::string> traced_by(uint64_t tracer, const std::string& proc_folder) {
  const proc::Fields status(fmt::format("{}/{}/status", proc_folder, tracer));
  const std::string_view name = status.text("Name").empty() ? "a program" : status.text("Name");
  const std::string reason = fmt::format("it is already traced by {} (pid {})", name,
                                         status.number("Tgid").value_or(tracer));
  if (name == "gdb") {
    return {reason, "Run the command inside that gdb (source biopsy-gdb.py), or detach it first."};
  }
  if (name.starts_with("lldb")) {
    return {
        reason,
        "Run the command inside that LLDB (plugin load libbiopsy-lldb.so), or detach it first."};
  }
  return {reason, "Detach that tracer first."};
}

std::pair<std::string, std::string> diagnose(int pid, const std::string& proc_folder) {
  const proc::Fields theirs(fmt::format("{}/{}/status", proc_folder, pid));
  const proc::Fields ours(proc_folder + "/self/status");
  const std::string_view state = theirs.text("State");
  if (state.empty()) return {"there is no such process", "Check the pid with ps."};
  if (state[0] == 'Z' || state[0] == 'X') return {"it has exited", "Check the pid with ps."};
  if (theirs.text("VmSize").empty()) return {"it is a kernel thread", "Check the pid with ps."};
  if (const auto tracer = theirs.number("TracerPid"); tracer > 0U) {
    return traced_by(*tracer, proc_folder);
  }

  const uint64_t yama = proc::yama_scope(proc_folder);
  if (yama >= 3) {
    return {"Yama forbids all attaching (kernel.yama.ptrace_scope is 3)",
            "That setting lasts until a reboot; only a dump or a core can be read here."};
  }
  const bool privileged = ours.has_capability(CAP_SYS_PTRACE);
  if (!privileged && !(same_ids(ours, theirs, "Uid") && same_ids(ours, theirs, "Gid"))) {
    return {fmt::format("it has another owner (uid {}, gid {}), and we lack CAP_SYS_PTRACE",
                        theirs.number("Uid").value_or(0), theirs.number("Gid").value_or(0)),
            kGetCapability};
  }
  if (!privileged && (theirs.capabilities("CapPrm") & ~ours.capabilities()) != 0) {
    return {"it has capabilities that we do not, and we lack CAP_SYS_PTRACE", kGetCapability};
  }
  if (!privileged && yama > 0) {
    return {fmt::format("Yama lets only {} attach (kernel.yama.ptrace_scope is {})",
                        yama == 1 ? "its ancestors and root" : "root", yama),
            "Run biopsy with sudo, or: sudo sysctl kernel.yama.ptrace_scope=0"};
  }
  // The files of a process that is not dumpable belong to root.
  struct stat memory {};
  if (!privileged && stat(fmt::format("{}/{}/mem", proc_folder, pid).c_str(), &memory) == 0 &&
      memory.st_uid != theirs.number("Uid")) {
    return {"it is not dumpable, as after a change of user, and we lack CAP_SYS_PTRACE",
            kGetCapability};
  }
  if (privileged && !ours.has_capability(CAP_DAC_OVERRIDE) &&
      stat(fmt::format("{}/{}/mem", proc_folder, pid).c_str(), &memory) == 0 &&
      memory.st_uid != ours.number("Uid")) {
    return {
        fmt::format("its memory is a file of uid {}, and we lack CAP_DAC_OVERRIDE", memory.st_uid),
        "Add the DAC_OVERRIDE capability beside SYS_PTRACE, or run biopsy as that user."};
  }
  return {"a security module or our own seccomp filter forbids it",
          "Look for AppArmor or SELinux denials in the kernel's log, or run biopsy on the host."};
}

}  // namespace

Error explain_refusal(int pid, const std::string& proc_folder) {
  const auto [reason, next_step] = diagnose(pid, proc_folder);
  return Error(fmt::format("cannot attach to {}: {}.", pid, reason), next_step);
}

Error process_exited(int pid) {
  return Error(fmt::format("process {} exited while it was being inspected.", pid),
               "Run the command again on the process that replaces it.");
}

}  // namespace biopsy
