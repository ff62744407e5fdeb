#include "attach/trace_relay/control.h"

#include <fmt/core.h>
#include <unistd.h>

#include "attach/debugger/debugger_target.h"
#include "attach/guardian/client.h"
#include "attach/targets/stub.h"
#include "attach/trace_relay/destination.h"
#include "attach/trace_relay/late_writers.h"
#include "attach/trace_relay/relay.h"

namespace biopsy::tracing {
namespace {

using namespace std::chrono_literals;
using Lock = SharedState::Lock;

constexpr Duration kPatience = 10s;
constexpr int kMostTriesToClose = 8;
constexpr uint64_t kLeastRelayBytes = 20 << 20;  // the pipe, and a buffer as large

bool wait_for(const std::function<bool()>& condition) {
  for (const auto end = Clock::now() + kPatience; !condition(); usleep(500)) {
    if (Clock::now() > end) return false;
  }
  return true;
}

// Keeps other commands, and a relay that is tidying up, away for as long as it lives.
class Turn {
 public:
  explicit Turn(const SharedState& state) : state_(state) {
    if (wait_for([&] { return state.try_lock(Lock::kSwitching); })) return;
    throw Error(fmt::format("another biopsy is switching the tracing of process {}.", state.pid()),
                "Wait until it has finished, or end it.");
  }
  Turn(const Turn&) = delete;
  ~Turn() { state_.unlock(Lock::kSwitching); }

 private:
  const SharedState& state_;
};

class Control : public TraceRelay {
 public:
  explicit Control(Access access) : access_(std::move(access)), state_(access_.subject.pid) {}

  std::optional<Run> current() override {
    const bool has_relay = state_.is_held_elsewhere(Lock::kRelay);
    const auto entry = state_.load();
    if (!entry || entry->output.empty()) return std::nullopt;
    Run run = describe(*entry);
    if (entry->is_on && !sees_lock_of(*entry)) {
      run.remark =
          "Whether its relay still runs is unknown: tracing was begun under another mount of "
          "/proc.";
    } else if (entry->is_on && !has_relay) {
      run.ends_in.reset();
      run.remark =
          "Its relay was killed, so the lines are lost and no limit holds. End it with "
          "`tracing off`.";
    }
    return run;
  }

  void start(Plan plan) override {
    const Turn turn(state_);
    const std::optional<Entry> last = state_.load();
    const SharedState relays(state_.pid());
    if ((last && last->is_on) || !wait_for([&] { return relays.try_lock(Lock::kRelay); })) {
      throw Error(fmt::format("biopsy is already tracing {}.", access_.target.name()),
                  "End that first with `tracing off`, as the user who began it.");
    }
    if (!plan.to.empty()) check_output(plan.to, plan.may_replace_file);
    Entry entry = entry_for(plan);
    Descriptor output = entry.owns_output ? std::move(plan.stream)
                                          : borrow_output(state_.pid(), entry.original_handle);
    check_cost();
    guardian::Client guardian(access_.executable);  // it closes the pipe, until the relay would
    entry.pipe = last && last->pipe.is_open_in(state_.pid()) ? last->pipe : make_pipe(guardian);
    guardian.request(guardian::WatchPipe{access_.subject, NewPipe{.pipe = entry.pipe}}, silent_);
    try {
      if (!plan.to.empty()) output = open_output(plan.to, plan.may_replace_file);
      if (plan.lasts) entry.ends_at = Clock::now().time_since_epoch() + *plan.lasts;
      state_.erase_notes();
      state_.save(entry);
      start_relay(access_.executable, relays, output);
    } catch (const Error&) {
      state_.switch_back(entry);
      tidy_up(entry);
      guardian.dismiss();
      throw;
    }
    guardian.dismiss();
  }

  std::optional<Run> stop(const std::function<LastLines()>& last_lines) override {
    const Turn turn(state_);
    // In this order, since a relay saves its last entry before it lets go.
    const bool has_relay = state_.is_held_elsewhere(Lock::kRelay);
    std::optional<Entry> entry = state_.load();
    if (!entry) {
      if (!state_.is_held_elsewhere(Lock::kRelay)) return std::nullopt;
      throw Error(fmt::format("another user's biopsy, or one in another container, is tracing {}.",
                              access_.target.name()),
                  "Run `tracing off` there, as that user, or end its biopsy-relay with kill.");
    }
    if (entry->is_on && (has_relay || !sees_lock_of(*entry))) {
      stop_relay(*entry, last_lines);
      entry = state_.load().value_or(*entry);
    }
    if (std::exchange(entry->is_on, false)) {
      state_.switch_back(*entry);
      entry->remark = "The relay did not finish, so the trace lacks its last part.";
    }
    Run run = describe(*entry);
    run.left_pipe = !tidy_up(*entry);
    return run.output.empty() ? std::nullopt : std::optional(run);
  }

  void silence(const Places& places) override { state_.set_word(places.sections, 0); }

  Duration pause() const override { return pause_; }

 private:
  Entry entry_for(const Plan& plan) {
    access_.subject.stub = find_room_for_stub(access_.target);
    Entry entry{.run = static_cast<uint64_t>(Clock::now().time_since_epoch().count()),
                .is_on = true,
                .places = plan.places,
                .sections = plan.sections,
                .original_sections = access_.target.read<uint32_t>(plan.places.sections),
                .original_handle = own_handle(access_.target.read<int32_t>(plan.places.handle)),
                .stub = access_.subject.stub,
                .check_seccomp = access_.subject.safeguards.check_seccomp,
                .owns_output = !plan.to.empty() || plan.stream,
                .max_bytes = plan.max_bytes.value_or(UINT64_MAX),
                .output = plan.stream ? "the pipe to `tracing record`" : plan.to,
                .mount_of_locks = state_.locks().mount()};
    if (!entry.owns_output)
      entry.output = access_.target.describe_descriptor(entry.original_handle);
    if (entry.output.empty()) entry.output = fmt::format("descriptor {}", entry.original_handle);
    return entry;
  }

  bool sees_lock_of(const Entry& entry) const {
    return entry.mount_of_locks == state_.locks().mount();
  }

  static Run describe(const Entry& entry) {
    Run run{.is_on = entry.is_on,
            .output = entry.output,
            .bytes = entry.bytes,
            .dropped_lines = entry.dropped_lines,
            .remark = entry.remark};
    if (!entry.is_on) return run;
    if (entry.max_bytes != UINT64_MAX) run.max_bytes = entry.max_bytes;
    if (entry.ends_at != Duration()) {
      run.ends_in = std::max(Duration(), entry.ends_at - Clock::now().time_since_epoch());
    }
    return run;
  }

  // The last lines are asked for with tracing off, so that a stop for them is not in the trace.
  void stop_relay(const Entry& entry, const std::function<LastLines()>& last_lines) {
    const auto has_ended = [&] {
      if (sees_lock_of(entry)) return !state_.is_held_elsewhere(Lock::kRelay);
      return !state_.load().value_or(Entry()).is_on;
    };
    try {
      state_.leave(SharedState::Note::kStop, "");
      wait_for([&] {
        return state_.word_at(entry.places.handle) != static_cast<uint32_t>(entry.pipe.write_end) ||
               has_ended();
      });
      std::string text;
      for (const auto& [event, fields] : last_lines()) text += event + " " + fields + "\n";
      state_.leave(SharedState::Note::kLastLines, text);
    } catch (const std::exception&) {
      state_.switch_back(entry);
      throw;
    }
    wait_for(has_ended);
  }

  // False if the pipe has to stay for now, in which case an entry with nothing else remains.
  bool tidy_up(const Entry& entry) {
    state_.erase_notes();
    state_.save({.run = entry.run, .pipe = entry.pipe, .stub = entry.stub});
    access_.subject.stub = entry.stub;
    if (entry.pipe.is_open_in(state_.pid()) && !try_to_close(entry.pipe)) return false;
    state_.erase();
    return true;
  }

  bool try_to_close(const Pipe& pipe) {
    const LateWriters late_writers(state_.pid(), pipe.write_end);
    try {
      if (access_.debugged != nullptr) {
        const std::vector<Thread> threads = access_.debugged->threads();
        if (!late_writers.are_gone(threads, access_.target)) return false;
        close_pipe(held_by_debugger(access_, threads, Intrusion::kPipe), pipe);
        return true;
      }
      access_.target.check_stop(guardian::estimate_stop(state_.pid()));
      guardian::Client guardian(access_.executable);
      for (int tries = 1; tries <= kMostTriesToClose; ++tries) {
        usleep(tries * tries * 1000);
        const auto threads = guardian.request(guardian::Stop{access_.subject}, silent_);
        const bool is_safe = late_writers.are_gone(threads, access_.target);
        const auto done = is_safe ? guardian.request(guardian::ClosePipe{pipe}, silent_)
                                  : guardian.request(guardian::Resume{}, silent_);
        pause_ += done.pause;
        if (is_safe && done.was_held) return true;
      }
    } catch (const Error&) {  // as when a debugger that is not ours holds it
      return false;
    }
    return false;
  }

  void check_cost() const {
    access_.target.check_stop(1ms + guardian::estimate_stop(state_.pid()));
    access_.target.check_needs({.descriptors = 2}, "tracing " + access_.target.name());
    access_.target.check_room(kLeastRelayBytes);
  }

  Pipe make_pipe(guardian::Client& guardian) {
    if (access_.debugged != nullptr) {
      return open_pipe(held_by_debugger(access_, access_.debugged->threads(), Intrusion::kPipe),
                       [&](const NewPipe& made) {
                         guardian.request(guardian::WatchPipe{access_.subject, made}, silent_);
                       });
    }
    auto answer = guardian.request(guardian::OpenPipe{access_.subject}, silent_);
    pause_ += answer.pause;
    return answer.value;
  }

  Access access_;
  SharedState state_;
  Monitor silent_;
  Duration pause_{};
};

}  // namespace

std::shared_ptr<TraceRelay> open_control(const Access& access) {
  return std::make_shared<Control>(access);
}

}  // namespace biopsy::tracing
