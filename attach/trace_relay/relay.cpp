#include "attach/trace_relay/relay.h"

#include <fmt/core.h>
#include <unistd.h>

#include "attach/guardian/detached.h"
#include "attach/procfs/proc.h"
#include "attach/trace_relay/forwarder.h"
#include "attach/trace_relay/late_writers.h"
#include "base/numbers.h"

namespace biopsy::tracing {
namespace {

constexpr int kMemoryDescriptor = kFirstPassedDescriptor;
constexpr int kOutputDescriptor = kFirstPassedDescriptor + 1;
constexpr int kLocksDescriptor = kFirstPassedDescriptor + 2;
constexpr useconds_t kRetryMicroseconds = 200'000;
constexpr int kMostStops = 50;

bool try_to_close(int pid, const Entry& entry, const LateWriters& late_writers) {
  const guardian::Subject subject{pid, {.check_seccomp = entry.check_seccomp}, entry.stub};
  const guardian::StoppedProcess stopped(pid, subject.longest_stop());
  if (!late_writers.are_gone(stopped.threads(), stopped.tracees().front())) return false;
  close_pipe(held_by_us(stopped, subject, Intrusion::kPipe), entry.pipe);
  return true;
}

// Unless a command does. That takes a stop, and so waits for a debugger to let go.
void close_pipe_when_free(const SharedState& state, const Entry& ours) {
  const LateWriters late_writers(state.pid(), ours.pipe.write_end);
  for (int stops = 0; stops < kMostStops; usleep(kRetryMicroseconds)) {
    if (!state.word_at(ours.places.handle) || !ours.pipe.is_open_in(state.pid())) return;
    if (!state.try_lock(SharedState::Lock::kSwitching)) continue;
    const auto entry = state.load();
    if (!entry || entry->is_on || entry->run != ours.run) return;
    if (proc::tracer_of(state.pid()) == 0) {
      ++stops;
      if (try_to_close(state.pid(), ours, late_writers)) return;
    }
    state.unlock(SharedState::Lock::kSwitching);
  }
}

}  // namespace

void start_relay(const std::string& executable, const SharedState& state,
                 const Descriptor& output) {
  const int pid = start_detached(
      executable,
      {.words = {kRelayName, std::to_string(state.pid())},
       .descriptors = {state.memory().number(), output.number(), state.locks().file().number()}});
  if (wait_for_detached(pid) != 0) {
    throw Error(fmt::format("cannot relay the trace of process {}.", state.pid()),
                "Run biopsy as root, or as the user that the process runs as.");
  }
}

void close_abandoned_pipe(const guardian::Subject& subject, const NewPipe& made) {
  const SharedState state(subject.pid);
  for (int tries = 0; !state.try_lock(SharedState::Lock::kSwitching); usleep(kRetryMicroseconds)) {
    if (++tries == kMostStops) return;
  }
  const std::optional<Entry> saved = state.load();
  const Pipe pipe = made.read(subject.pid, guardian::Tracee(subject.pid));
  const bool is_saved = saved && saved->pipe.inode == pipe.inode;
  if (is_saved && state.is_held_elsewhere(SharedState::Lock::kRelay)) return;
  if (is_saved && saved->is_on) state.switch_back(*saved);
  const Entry entry{
      .pipe = pipe, .stub = subject.stub, .check_seccomp = subject.safeguards.check_seccomp};
  const LateWriters late_writers(subject.pid, pipe.write_end);
  for (int stops = 0; pipe.is_open_in(subject.pid); usleep(kRetryMicroseconds)) {
    if (try_to_close(subject.pid, entry, late_writers)) break;
    if (++stops == kMostStops) return state.save(entry);
  }
  if (is_saved) state.erase();
}

int relay(std::string_view pid) {
  become_detached(kRelayName);
  try {
    const SharedState state(static_cast<int>(parse_unsigned(pid).value_or(0)),
                            Descriptor(kMemoryDescriptor),
                            ProcessLocks(Descriptor(kLocksDescriptor)));
    std::optional<Entry> entry = state.load();
    if (!entry || chdir("/") != 0) return 1;
    Forwarder forwarder(state, *entry);
    if (const int child = fork(); child != 0) _exit(child < 0 ? 1 : 0);
    forwarder.run(Descriptor(kOutputDescriptor));
    close_pipe_when_free(state, *entry);
  } catch (const std::exception&) {  // the entry tells the next command what is left to do
    _exit(1);
  }
  _exit(0);  // the writer's thread may still be there
}

}  // namespace biopsy::tracing
