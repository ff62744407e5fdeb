#include "commands/cli/invocation.h"

#include <fmt/core.h>

#include <climits>

#include "commands/cli/shared_options.h"
#include "target/live_process.h"

namespace biopsy {

Safeguards safeguards_of(const Arguments& arguments) {
  Safeguards safeguards;
  safeguards.max_pause = arguments.duration(options::kMaxPause).value_or(safeguards.max_pause);
  safeguards.check_jit = arguments.program().empty();  // one that we start has no life after us
  for (const std::string& name : arguments.all(options::kSkipCheck)) {
    if (name == "memory") {
      safeguards.check_memory = false;
    } else if (name == "limits") {
      safeguards.check_limits = false;
    } else if (name == "seccomp") {
      safeguards.check_seccomp = false;
    } else if (name == "jit") {
      safeguards.check_jit = false;
    } else {
      throw UsageError(
          fmt::format("--skip-check takes memory, limits, seccomp or jit, not \"{}\".", name));
    }
  }
  return safeguards;
}

std::unique_ptr<Target> Invocation::open_target() const {
  const Safeguards safeguards = safeguards_of(arguments_);
  const auto pid = arguments_.number(options::kPid);
  if (pid && (*pid == 0 || *pid > INT_MAX)) {
    throw UsageError(fmt::format("{} is not a process id.", *pid));
  }
  if (arguments_.has(options::kSysroot) && !arguments_.has(options::kCore)) {
    throw UsageError("--sysroot goes with --core.");
  }
  if (!arguments_.program().empty()) {
    if (pid || arguments_.has(options::kCore) || arguments_.has(options::kExecutable)) {
      throw UsageError("-- PROGRAM starts a new process, so it cannot go with -p, --core or --exe.",
                       "Give one of them.");
    }
    const bool is_parsed = arguments_.has(options::kJson) ||
                           arguments_.text(options::kFormat).value_or("text") != "text";
    auto target = front_end_.start_program({arguments_.program(), is_parsed}, console_);
    target->set_safeguards(safeguards);
    Budget::current().protect(dynamic_cast<LiveProcess&>(*target).pid(), true);
    return target;
  }
  if (const auto core = arguments_.text(options::kCore)) {
    if (pid) throw UsageError("-p and --core each name something to read.", "Give one of them.");
    return front_end_.open_core({*core, arguments_.text(options::kExecutable).value_or(""),
                                 arguments_.text(options::kSysroot).value_or("")},
                                console_);
  }
  if (arguments_.has(options::kExecutable)) throw UsageError("--exe goes with --core.");
  if (const auto core = pid ? std::nullopt : front_end_.core_at_hand()) {
    return front_end_.open_core(*core, console_);
  }
  auto target =
      pid ? front_end_.open_process(static_cast<int>(*pid)) : front_end_.process_at_hand();
  if (!target) {
    throw UsageError("there is no process to inspect.",
                     "Name one with -p PID, or attach the debugger to one.");
  }
  target->set_safeguards(safeguards);
  Budget::current().protect(dynamic_cast<LiveProcess&>(*target).pid(), false);
  return target;
}

void Invocation::announce_recording(const Target& target, std::optional<Duration> duration) const {
  tell(fmt::format("Recording {} {}.", target.name(),
                   duration ? "for " + format_duration(*duration) + "; Ctrl-C ends it early"
                            : "until it exits, or until Ctrl-C"));
}

void Invocation::tell_of_pauses() const {
  if (pause_ > told_pause_)
    tell(fmt::format("The process paused for {} in all.", format_duration(*pause_)));
}

std::unique_ptr<OutputFile> Invocation::create_file(const std::string& path) const {
  using IfExists = OutputFile::IfExists;
  return std::make_unique<OutputFile>(
      path, arguments_.has(options::kForce) ? IfExists::kReplace : IfExists::kRefuse);
}

}  // namespace biopsy
