#include "attach/confinement/confinement.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/confinement/needed_calls.h"
#include "attach/confinement/seccomp_filter.h"
#include "attach/procfs/proc.h"

namespace biopsy {
namespace {

[[noreturn]] void refuse(int pid, std::string_view reason, std::string next_step) {
  throw Unsafe(fmt::format("process {} has a seccomp filter {}.", pid, reason),
               std::move(next_step));
}

std::vector<NeededCall> calls_needed_for(Intrusion intrusion) {
  if (intrusion == Intrusion::kHooks) return system_calls_of_hooks();
  if (intrusion == Intrusion::kPipe) return system_calls_of_pipe();
  if (intrusion == Intrusion::kReaping) return system_calls_of_reaping();
  return intrusion == Intrusion::kCopy ? system_calls_of_copy() : system_calls_in_place();
}

void check_filters(int pid, std::span<const SeccompFilter> filters, Address stub,
                   const std::vector<NeededCall>& calls) {
  for (const NeededCall& needed : calls) {
    const uint32_t action = seccomp_action(filters, needed.call, stub);
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) continue;
    const bool merely_fails = action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
                              action == SECCOMP_RET_USER_NOTIF;
    if (merely_fails && needed.may_fail) continue;
    refuse(pid,
           fmt::format("that {} {}, which biopsy needs",
                       merely_fails ? "forbids" : "would kill it for", needed.name),
           "Allow that system call in the service's seccomp profile.");
  }
}

// As when biopsy runs in the target's container, or in a sibling under the same runtime.
bool seems_to_share_our_filters(int pid, const proc::Fields& theirs) {
  const proc::Fields ours("/proc/self/status");
  return proc::shares_namespace(pid, "pid") && ours.number("Seccomp") == 2U &&
         ours.number("Seccomp_filters") == theirs.number("Seccomp_filters");
}

void try_making_a_copy() {
  const int64_t result = machine::run_stub_here();
  if (result <= 0) return;
  const auto copy = static_cast<pid_t>(result);
  kill(copy, SIGKILL);
  waitpid(copy, nullptr, __WALL);
}

void try_calls(const std::vector<NeededCall>& calls) {
  for (const NeededCall& needed : calls) {
    const auto& [a, b, c, d, e, f] = needed.call.arguments;
    syscall(needed.call.number, a, b, c, d, e, f);
  }
}

// A child of ours, which has our filters, tries it first.
bool survives_our_filters(Intrusion intrusion) {
  const std::vector<NeededCall> calls = calls_needed_for(intrusion);
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    intrusion == Intrusion::kCopy ? try_making_a_copy() : try_calls(calls);
    _exit(0);
  }
  int status = -1;
  while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

void check_confinement(int pid, const Thread& caller, Address stub, Intrusion intrusion,
                       const Safeguards& safeguards, const FilterReader& read_through_tracer) {
  const int thread = caller.id;
  const proc::Fields status = proc::status(thread);
  if (machine::has_shadow_stack(thread, status)) {
    throw Error(
        fmt::format("process {} runs with a shadow stack, so no call can be injected.", pid),
        "Only commands that read its memory work on it.");
  }
  if (machine::may_use_matrix_unit(caller)) {
    throw Unsafe(
        fmt::format("process {} may be computing with SME, which a call would upset.", pid),
        read_through_tracer ? "Detach and run biopsy in the shell, which can tell."
                            : "Try again in a moment.");
  }
  if (!safeguards.check_seccomp || status.number("Seccomp").value_or(0) == 0) return;
  if (const auto filters =
          read_through_tracer ? read_through_tracer(thread) : read_seccomp_filters(thread)) {
    std::vector<NeededCall> calls = calls_needed_for(intrusion);
    if (read_through_tracer) calls.push_back(system_call_of_entry());
    return check_filters(pid, *filters, stub, calls);
  }
  // In place, the target makes only the calls that starting any thread or extension does.
  if (intrusion == Intrusion::kInPlace) return;
  const bool copying = intrusion == Intrusion::kCopy;
  std::string job = copying ? "making a copy" : "hooking its allocator";
  std::string calls = copying ? "clone and wait4" : "memfd_create and process_vm_readv";
  if (intrusion == Intrusion::kPipe) std::tie(job, calls) = std::pair("making a pipe", "pipe2");
  if (!seems_to_share_our_filters(pid, status)) {
    refuse(pid, "that we cannot read, and it might kill the process for " + job,
           "Run biopsy as root on the host, or inside the process's own container. If the filter "
           "allows " +
               (copying ? "fork" : calls) + ", add --skip-check seccomp.");
  }
  if (!survives_our_filters(intrusion)) {
    refuse(pid, "that would kill it for " + job,
           "Allow " + calls + " in the service's seccomp profile.");
  }
}

}  // namespace biopsy
