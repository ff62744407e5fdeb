#include "attach/trace_relay/forwarder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "attach/budgets/needs.h"
#include "attach/procfs/proc.h"
#include "base/numbers.h"
#include "target/ticker.h"

namespace biopsy::tracing {
namespace {

using namespace std::chrono_literals;

// The pipe is looked at and not waited on, or every line would cost the target a wake-up of ours.
constexpr useconds_t kLookMicroseconds = 1000;
constexpr int kLooksPerCheck = 5;
constexpr int kLooksPerSave = 200;
constexpr int kLargestPipeBytes = 8 << 20;
constexpr Duration kPatienceWithOutput = 2s;

// How far a time namespace has moved the monotonic clock.
Duration clock_offset_of(int pid) {
  std::istringstream offsets(read_whole_file(proc::path(pid, "timens_offsets")).value_or(""));
  std::string clock;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  offsets >> clock >> seconds >> nanoseconds;
  return std::chrono::seconds(seconds) + Duration(nanoseconds);
}

bool was_told_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1;
}

}  // namespace

Forwarder::Forwarder(const SharedState& state, Entry& entry)
    : state_(state),
      entry_(entry),
      pipe_(open(proc::descriptor_path(state.pid(), entry.pipe.read_end).c_str(),
                 O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
      clock_offset_(clock_offset_of(state.pid()) - clock_offset_of(getpid())) {
  if (!pipe_) throw Error("cannot open the pipe");
  for (int bytes = kLargestPipeBytes;
       bytes > 0 && fcntl(pipe_.number(), F_SETPIPE_SZ, bytes) < 0;) {
    bytes /= 2;
  }
  buffer_.resize(fcntl(pipe_.number(), F_GETPIPE_SZ));
  // An earlier run may have left lines.
  std::ignore = read(pipe_.number(), buffer_.data(), buffer_.size());
  start_ = last_look_ = last_seen_running_ = now();
  state_.switch_on(entry_);
}

void Forwarder::run(Descriptor output) {
  try {
    LineWriter writer(std::move(output), entry_.owns_output);
    Transcript transcript(writer, entry_.max_bytes, start_);
    carry(transcript, writer);
    const Duration end = now();
    state_.switch_back(entry_);
    read_pipe(transcript);
    transcript.end(end, wait_for_last_lines());
    const uint64_t unwritten = writer.finish(kPatienceWithOutput);
    entry_.dropped_lines = transcript.dropped_lines() + unwritten;
    entry_.bytes = writer.bytes_written();
    if (writer.error() != 0) {
      entry_.remark = fmt::format("Tracing ended, since {} cannot be written: {}.", entry_.output,
                                  describe_errno(writer.error()));
    }
  } catch (const std::exception&) {
    state_.switch_back(entry_);
    throw;
  }
  entry_.is_on = false;
  save();
  state_.unlock(SharedState::Lock::kRelay);
  pipe_ = {};
  buffer_ = std::string();
}

void Forwarder::carry(Transcript& transcript, const LineWriter& writer) {
  ask_for_short_turns();
  if (entry_.places.mark_state) transcript.add_collection(start_, start_);
  bool has_written = false;
  for (uint64_t looks = 1;; ++looks) {
    watch_collector(transcript);
    has_written = read_pipe(transcript) || has_written;
    if (looks % kLooksPerCheck == 0) {
      watch_for_standstill(transcript, std::exchange(has_written, false));
      if (const auto reason = reason_to_end(transcript, writer)) {
        entry_.remark = *reason;
        return;
      }
    }
    if (looks % kLooksPerSave == 0) {
      entry_.bytes = writer.bytes_written();
      entry_.dropped_lines = transcript.dropped_lines();
      save();
    }
    usleep(kLookMicroseconds);
  }
}

// A line never spans two of the pipe's pages, so a full pipe has an eighth to spare at most.
bool Forwarder::read_pipe(Transcript& transcript) {
  const ssize_t count = read(pipe_.number(), buffer_.data(), buffer_.size());
  if (count <= 0) return false;
  const std::string_view bytes(buffer_.data(), count);
  transcript.release(last_seen_stopped_);
  transcript.add(bytes, bytes.size() > buffer_.size() / 4 * 3);
  return true;
}

// A look stands for the time from midway since the one before it to midway until the next.
void Forwarder::watch_collector(Transcript& transcript) {
  if (!entry_.places.mark_state) return;
  const bool is_marking =
      !was_stopped_ && state_.word_at(entry_.places.mark_state).value_or(0) != 0;
  const Duration time = now();
  const Duration midway = time - (time - std::exchange(last_look_, time)) / 2;
  if (marking_since_) transcript.add_collection(*marking_since_, midway);
  marking_since_ = is_marking ? std::optional(midway) : std::nullopt;
}

// As when a debugger holds it. Twice in a row, since one also stops it briefly for each signal.
void Forwarder::watch_for_standstill(Transcript& transcript, bool has_written) {
  const auto is_stopped = [&] {
    const proc::Fields status = proc::status(state_.pid());
    return status.text("State").starts_with('t') || status.text("State").starts_with('T');
  };
  if (has_written || !is_stopped()) {
    was_stopped_ = false;
    last_seen_running_ = now();
    return transcript.release(last_seen_stopped_);
  }
  last_seen_stopped_ = now();
  if (std::exchange(was_stopped_, true)) transcript.hold(last_seen_running_);
}

std::optional<std::string> Forwarder::reason_to_end(const Transcript& transcript,
                                                    const LineWriter& writer) const {
  if (transcript.is_full()) {
    return fmt::format("Tracing ended by itself at its limit of {}.",
                       format_bytes(entry_.max_bytes));
  }
  if (entry_.ends_at != Duration() && Clock::now().time_since_epoch() >= entry_.ends_at) {
    return "Tracing ended by itself when its time was up.";
  }
  // Lines that wait, and a file on a tmpfs, take memory from whoever shares our cgroup.
  if (const auto free = headroom_.read_cgroups();
      free.bytes < memory_to_leave(writer.bytes_in_memory())) {
    return fmt::format("Tracing ended, since memory was running out {}.", free.where);
  }
  if (was_told_to_end()) return "Tracing ended, since its relay was told to end.";
  if (writer.error() != 0 || !state_.word_at(entry_.places.handle) ||
      state_.read(SharedState::Note::kStop)) {
    return "";
  }
  if (!entry_.pipe.is_open_in(state_.pid())) {
    return "Tracing ended, since the process closed the pipe that it went into.";
  }
  return std::nullopt;
}

// For as long as the command that asked for the stop lives.
std::string Forwarder::wait_for_last_lines() const {
  for (;; usleep(kLookMicroseconds)) {
    const bool may_come = state_.read(SharedState::Note::kStop).has_value() &&
                          state_.is_held_elsewhere(SharedState::Lock::kSwitching);
    if (const auto lines = state_.read(SharedState::Note::kLastLines); lines || !may_come) {
      return lines.value_or("");
    }
  }
}

// A full disk must not keep us from the rest.
void Forwarder::save() const {
  try {
    if (state_.word_at(entry_.places.handle)) return state_.save(entry_);
    state_.erase();
  } catch (const Error&) {
    return;
  }
}

}  // namespace biopsy::tracing
