#pragma once

#include "crystal/tracing/replay/roster.h"
#include "crystal/tracing/replay/unplaced_collections.h"

namespace biopsy::crystal {

// Follows each thread through the events of a trace, and tells a meter what it did.
// docs/internals/trace-format.md has the rules.
class TraceReplay {
 public:
  explicit TraceReplay(UsageMeter& meter) : meter_(meter), roster_(meter) {}

  void play(const TraceBatch& batch);

  // Throws an Error if there was no event.
  Usage finish(std::string source);

 private:
  using Fiber = FiberRoster::Fiber;
  static constexpr Duration kNever = FiberRoster::kNever;

  // The runtime writes nothing when the fiber that gave up its thread gets it straight back, so
  // what follows a `reschedule` is settled only by a later line.
  enum class Phase : uint8_t {
    kLost,
    kRunning,
    kLeaving,    // rescheduled at `since`; the meter has not been told
    kWaiting,    // idle; if the same fiber goes on, it has since `since`
    kSwitching,  // to a fiber that only the next line names, at `since`
    kRetiring,   // on its way back to the pool of threads
  };

  struct Thread {
    uint64_t id = 0;
    UsageMeter::Index row = 0;
    Phase phase = Phase::kLost;
    bool is_named = false;
    Fiber* fiber = nullptr;
    Duration since{};
    Duration last_seen{};

    // No line tells that a fiber which the event loop has woken has its own thread back.
    bool is_woken() const {
      return phase == Phase::kWaiting && fiber != nullptr && fiber->is_enqueued;
    }
  };

  struct Seen {
    bool scheduler = false;
    bool collection = false;
    bool collector_hooks = false;
    bool unnamed_wakeups = false;
    uint64_t beginnings = 0;
    uint64_t dropped_lines = 0;
  };

  void play(const TraceEvent& event);
  void play_own(const TraceEvent& event);
  Thread* thread_of(const TraceEvent& event);
  void follow(Thread& thread, const TraceEvent& event);
  void adopt(Thread& thread, const TraceEvent& event);
  void name_thread(Thread& thread, const TraceEvent& event);
  void resume(Thread& thread, const TraceEvent& event);
  void enqueue(Thread& thread, const TraceEvent& event);
  void collect(Thread& thread, Duration start, Duration end);
  void stop_world(Duration start, Duration length, Duration unplaced);
  void run(Thread& thread, Fiber& fiber, Duration time);
  void go_on(Thread& thread, Duration time);
  void wait(Thread& thread, Duration time);
  void lose(Thread& thread, Duration time);
  void make_ready(Fiber& fiber, Duration time) const;
  void report_wait(Fiber& fiber, Duration until);
  void add_notes(Usage& usage) const;

  UsageMeter& meter_;
  FiberRoster roster_;
  UnplacedCollections unplaced_;
  std::unordered_map<uint64_t, Thread> threads_;
  Thread* last_thread_ = nullptr;
  Duration begin_ = kNever;  // since when nothing is missing, if biopsy switched tracing on
  uint32_t stretch_ = 0;     // counts the gaps
  Duration end_{};
  Seen seen_;
};

}  // namespace biopsy::crystal
