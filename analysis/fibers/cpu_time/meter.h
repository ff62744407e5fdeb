#pragma once

#include <functional>
#include <unordered_map>

#include "fibers/cpu_time/usage.h"

namespace biopsy {

// A stretch of one thread's time.
struct Slice {
  enum class Kind : uint8_t { kUnknown, kFiber, kIdle, kCollector };

  Duration start{};
  Duration length{};
  uint32_t thread = 0;  // in Usage::threads
  uint32_t fiber = 0;   // in Usage::fibers, for kFiber
  Kind kind = Kind::kUnknown;
};

// Adds up what threads do, from events or from samples, in memory that depends only on the number
// of fibers. Times may be on any one clock; one that runs backwards on a thread counts as no time.
class UsageMeter {
 public:
  using Index = uint32_t;

  // `on_slice` is told of each slice as it ends, for a timeline. It may be empty.
  explicit UsageMeter(std::function<void(const Slice&)> on_slice = {})
      : on_slice_(std::move(on_slice)) {}

  Index thread(uint64_t id);
  Index fiber(Address id);

  // The address has passed to a new fiber, which fiber() gives from now on.
  void forget_fiber(Address id) { fiber_indexes_.erase(id); }

  // For names, spawn sites, counts and notes. The times are the meter's.
  Usage& usage() { return usage_; }

  // Each says what a thread does from `time` on. Saying the same again changes nothing, and a
  // collection does not end a fiber's run.
  void run(Index thread, Index fiber, Duration time);
  void idle(Index thread, Duration time) { enter(thread, Slice::Kind::kIdle, 0, time); }
  void collect(Index thread, Duration time) { enter(thread, Slice::Kind::kCollector, 0, time); }

  // The thread has ended, or what it does is unknown.
  void lose(Index thread, Duration time) { enter(thread, Slice::Kind::kUnknown, 0, time); }

  // The thread is kept off the CPU. That is nobody's time, but does not end a fiber's run.
  void hold(Index thread, Duration time);

  // The fiber waits for a thread from `time` until it next runs.
  void make_runnable(Index fiber, Duration time);

  // Ends every slice at `end`.
  Usage finish(Duration end) &&;

 private:
  static constexpr Index kNoFiber = UINT32_MAX;

  struct ThreadState {
    Slice slice;
    Index running = kNoFiber;  // also during a collection
    Duration run_length{};
  };

  void enter(Index thread, Slice::Kind kind, Index fiber, Duration time);

  std::function<void(const Slice&)> on_slice_;
  Usage usage_;
  std::optional<Duration> start_;
  std::unordered_map<uint64_t, Index> thread_indexes_;
  std::unordered_map<Address, Index> fiber_indexes_;
  std::vector<ThreadState> threads_;
  std::vector<std::optional<Duration>> runnable_since_;  // by fiber
};

}  // namespace biopsy
