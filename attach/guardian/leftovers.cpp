#include "attach/guardian/leftovers.h"

#include <unistd.h>

#include "attach/allocation_hooks/plant.h"
#include "attach/procfs/proc.h"
#include "attach/targets/ptrace_target.h"
#include "attach/trace_relay/relay.h"

namespace biopsy::guardian {
namespace {

void remove_agent(const Subject& subject, std::string_view code) {
  const PtraceTarget target(subject.pid, {});
  const agent::Site site = agent::find_site(target, target.mappings(), code, {});
  // In all, longer than a thread waits for room in a ring that nobody empties.
  for (useconds_t nap = 1'000; nap < 2'000'000; usleep(nap *= 4)) {
    const StoppedProcess stopped(subject.pid, subject.longest_stop());
    if (agent::unplant(held_by_us(stopped, subject, Intrusion::kHooks), stopped.threads(), site)) {
      return;
    }
  }
}

}  // namespace

void Leftovers::watch_debugger(const Subject& subject, std::vector<Change> breakpoints) {
  debugger_.emplace(subject.pid, std::move(breakpoints));
}

void Leftovers::watch_agent(const Subject& subject, std::string code) {
  subject_ = subject;
  program_ = code.empty() ? "" : proc::identify_program(subject.pid);
  agent_code_ = std::move(code);
}

void Leftovers::watch_pipe(const Subject& subject, const tracing::NewPipe& pipe) {
  subject_ = subject;
  if (!pipe_) program_ = proc::identify_program(subject.pid);
  pipe_ = pipe;
}

// Only one try, since a stop that fails leaves threads traced until we exit.
void Leftovers::clear_up(Journal* journal) const noexcept try {
  if (debugger_) debugger_->clear_up();
  if (journal != nullptr && !journal->changes().empty()) {
    if (!wait_until_untraced(journal->pid())) return;
    journal->undo(Subject().longest_stop());
  }
  if (program_.empty() || !wait_until_untraced(subject_.pid) ||
      proc::identify_program(subject_.pid) != program_) {
    return;
  }
  if (!agent_code_.empty()) remove_agent(subject_, agent_code_);
  if (pipe_) tracing::close_abandoned_pipe(subject_, *pipe_);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run finds what is left
}

}  // namespace biopsy::guardian
