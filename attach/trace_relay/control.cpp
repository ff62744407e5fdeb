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
using guardian::Kind;
using guardian::Message;
using Lock = Ledger::Lock;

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
  explicit Turn(const Ledger& ledger) : ledger_(ledger) {
    if (wait_for([&] { return ledger.try_lock(Lock::kSwitching); })) return;
    throw Error(fmt::format("another biopsy is switching the tracing of process {}.", ledger.pid()),
                "Wait until it has finished, or end it.");
  }
  Turn(const Turn&) = delete;
  ~Turn() { ledger_.unlock(Lock::kSwitching); }

 private:
  const Ledger& ledger_;
};

class Valve : public TraceValve {
 public:
  explicit Valve(Access access) : access_(std::move(access)), ledger_(access_.subject.pid) {}

  std::optional<Run> current() override {
    const bool has_relay = ledger_.is_held_elsewhere(Lock::kRelay);
    const auto entry = ledger_.load();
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
    const Turn turn(ledger_);
    const std::optional<Entry> last = ledger_.load();
    const Ledger relays(ledger_.pid());
    if ((last && last->is_on) || !wait_for([&] { return relays.try_lock(Lock::kRelay); })) {
      throw Error(fmt::format("biopsy is already tracing {}.", access_.target.name()),
                  "End that first with `tracing off`, as the user who began it.");
    }
    if (!plan.to.empty()) check_output(plan.to, plan.may_replace_file);
    Entry entry = entry_for(plan);
    Descriptor output = entry.owns_output ? std::move(plan.stream)
                                          : borrow_output(ledger_.pid(), entry.original_handle);
    check_cost();
    guardian::Client guardian(access_.executable);  // it closes the pipe, until the relay would
    entry.pipe = last && last->pipe.is_open_in(ledger_.pid()) ? last->pipe : make_pipe(guardian);
    guardian.request(Message(Kind::kWatchPipe, access_.subject, NewPipe{.pipe = entry.pipe}),
                     silent_);
    try {
      if (!plan.to.empty()) output = open_output(plan.to, plan.may_replace_file);
      if (plan.lasts) entry.ends_at = Clock::now().time_since_epoch() + *plan.lasts;
      ledger_.erase_notes();
      ledger_.save(entry);
      start_relay(access_.executable, relays, output);
    } catch (const Error&) {
      ledger_.switch_back(entry);
      tidy_up(entry);
      guardian.dismiss();
      throw;
    }
    guardian.dismiss();
  }

  std::optional<Run> stop(const std::function<LastLines()>& last_lines) override {
    const Turn turn(ledger_);
    // In this order, since a relay saves its last entry before it lets go.
    const bool has_relay = ledger_.is_held_elsewhere(Lock::kRelay);
    std::optional<Entry> entry = ledger_.load();
    if (!entry) {
      if (!ledger_.is_held_elsewhere(Lock::kRelay)) return std::nullopt;
      throw Error(fmt::format("another user's biopsy, or one in another container, is tracing {}.",
                              access_.target.name()),
                  "Run `tracing off` there, as that user, or end its biopsy-relay with kill.");
    }
    if (entry->is_on && (has_relay || !sees_lock_of(*entry))) {
      stop_relay(*entry, last_lines);
      entry = ledger_.load().value_or(*entry);
    }
    if (std::exchange(entry->is_on, false)) {
      ledger_.switch_back(*entry);
      entry->remark = "The relay did not finish, so the trace lacks its last part.";
    }
    Run run = describe(*entry);
    run.left_pipe = !tidy_up(*entry);
    return run.output.empty() ? std::nullopt : std::optional(run);
  }

  void silence(const Places& places) override { ledger_.set_word(places.sections, 0); }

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
                .mount_of_locks = ledger_.locks().mount()};
    if (!entry.owns_output)
      entry.output = access_.target.describe_descriptor(entry.original_handle);
    if (entry.output.empty()) entry.output = fmt::format("descriptor {}", entry.original_handle);
    return entry;
  }

  bool sees_lock_of(const Entry& entry) const {
    return entry.mount_of_locks == ledger_.locks().mount();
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
      if (sees_lock_of(entry)) return !ledger_.is_held_elsewhere(Lock::kRelay);
      return !ledger_.load().value_or(Entry()).is_on;
    };
    try {
      ledger_.leave(Ledger::Note::kStop, "");
      wait_for([&] {
        return ledger_.word_at(entry.places.handle) !=
                   static_cast<uint32_t>(entry.pipe.write_end) ||
               has_ended();
      });
      std::string text;
      for (const auto& [event, fields] : last_lines()) text += event + " " + fields + "\n";
      ledger_.leave(Ledger::Note::kLastLines, text);
    } catch (const std::exception&) {
      ledger_.switch_back(entry);
      throw;
    }
    wait_for(has_ended);
  }

  // False if the pipe has to stay for now, in which case an entry with nothing else remains.
  bool tidy_up(const Entry& entry) {
    ledger_.erase_notes();
    ledger_.save({.run = entry.run, .pipe = entry.pipe, .stub = entry.stub});
    access_.subject.stub = entry.stub;
    if (entry.pipe.is_open_in(ledger_.pid()) && !try_to_close(entry.pipe)) return false;
    ledger_.erase();
    return true;
  }

  bool try_to_close(const Pipe& pipe) {
    const LateWriters late_writers(ledger_.pid(), pipe.write_end);
    try {
      if (access_.debugged != nullptr) {
        const std::vector<Thread> threads = access_.debugged->threads();
        if (!late_writers.are_gone(threads, access_.target)) return false;
        close_pipe(held_by_debugger(access_, threads, Intrusion::kPipe), pipe);
        return true;
      }
      access_.target.check_stop(guardian::estimate_stop(ledger_.pid()));
      guardian::Client guardian(access_.executable);
      for (int tries = 1; tries <= kMostTriesToClose; ++tries) {
        usleep(tries * tries * 1000);
        const auto threads = guardian.request(Message(Kind::kStop, access_.subject), silent_)
                                 .take<std::vector<Thread>>();
        const bool is_safe = late_writers.are_gone(threads, access_.target);
        Message done = guardian.request(
            is_safe ? Message(Kind::kClosePipe, pipe) : Message(Kind::kResume), silent_);
        pause_ += done.take<Duration>();
        if (is_safe && done.take<bool>()) return true;
      }
    } catch (const Error&) {  // as when a debugger that is not ours holds it
      return false;
    }
    return false;
  }

  void check_cost() const {
    access_.target.check_stop(1ms + guardian::estimate_stop(ledger_.pid()));
    access_.target.check_needs({.descriptors = 2}, "tracing " + access_.target.name());
    access_.target.check_room(kLeastRelayBytes);
  }

  Pipe make_pipe(guardian::Client& guardian) {
    if (access_.debugged != nullptr) {
      return open_pipe(held_by_debugger(access_, access_.debugged->threads(), Intrusion::kPipe),
                       [&](const NewPipe& made) {
                         guardian.request(Message(Kind::kWatchPipe, access_.subject, made),
                                          silent_);
                       });
    }
    Message answer = guardian.request(Message(Kind::kOpenPipe, access_.subject), silent_);
    pause_ += answer.take<Duration>();
    return answer.take<Pipe>();
  }

  Access access_;
  Ledger ledger_;
  Monitor silent_;
  Duration pause_{};
};

}  // namespace

std::shared_ptr<TraceValve> open_valve(const Access& access) {
  return std::make_shared<Valve>(access);
}

}  // namespace biopsy::tracing
