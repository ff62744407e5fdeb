#include "crystal/tracing/replay/replay.h"

#include <algorithm>

#include "crystal/fibers/activity.h"

namespace biopsy::crystal {
namespace {

using Kind = TraceEvent::Kind;

// Each collection visits every thread.
constexpr size_t kMostThreads = 32'768;

// Neither the event loop nor the scheduler writes these.
bool is_own_doing(Kind kind) {
  return kind == Kind::kReschedule || kind == Kind::kYield || kind == Kind::kSleep ||
         kind == Kind::kSpawn;
}

// The first fiber of these threads is the runtime's.
bool is_runtime_thread(std::string_view name) {
  return name == kMonitorThread || name.starts_with("CRYSTAL-MT-");
}

Duration end_of(const TraceEvent& event) {
  return event.time + Duration(std::max<int64_t>(event.number, 0));
}

}  // namespace

void TraceReplay::play(const TraceBatch& batch) {
  for (const TraceEvent& event : batch.events) play(event);
  meter_.usage().unknown_events += batch.unknown_events;
  meter_.usage().skipped_lines += batch.skipped_lines;
}

[[gnu::always_inline]] inline void TraceReplay::play(const TraceEvent& event) {
  if (event.kind >= Kind::kBegin) return play_own(event);
  const bool is_same = last_thread_ != nullptr && last_thread_->id == event.thread;
  if (!is_same && (last_thread_ = thread_of(event)) == nullptr) return;
  Thread& thread = *last_thread_;
  ++meter_.usage().observations;
  Duration latest = event.time;
  if (event.current.address != 0) follow(thread, event);
  Fiber* const fiber = thread.fiber;

  switch (event.kind) {
    case Kind::kSpawn:
      if (event.subject.address != 0) roster_.spawn(event.subject);
      break;
    case Kind::kEnqueue:
    case Kind::kEnqueueBatch:
      if (event.subject.address != 0) enqueue(thread, event);
      break;
    case Kind::kYield:
    case Kind::kSleep:
      if (fiber != nullptr && (event.kind == Kind::kYield || event.number >= 0)) {
        make_ready(*fiber, end_of(event));
      }
      break;
    case Kind::kReschedule:
      seen_.scheduler = true;
      if (fiber != nullptr) thread.phase = Phase::kLeaving;
      thread.since = event.time;
      break;
    case Kind::kResume:
    case Kind::kThreadResume:
      resume(thread, event);
      break;
    case Kind::kEventLoop:
      latest = end_of(event);
      wait(thread, event.time);
      thread.since = event.number >= 0 ? latest : kNever;
      break;
    case Kind::kThreadCheckin:
      wait(thread, event.time);
      thread.phase = Phase::kRetiring;
      break;
    case Kind::kThreadShutdown:
      lose(thread, event.time);
      break;
    case Kind::kCollect:
      seen_.collection = true;
      collect(thread, event.time, latest = end_of(event));
      break;
    case Kind::kMark:
      // The world stands still, so no other thread's fiber runs either.
      seen_.collector_hooks = true;
      latest = end_of(event);
      for (auto& [id, other] : threads_) {
        if (&other != &thread && other.phase == Phase::kRunning && !other.fiber->is_scheduler) {
          collect(other, event.time, latest);
        }
      }
      break;
    case Kind::kHeapResize:
      seen_.collector_hooks = true;
      break;
    default:
      break;
  }
  thread.last_seen = std::max(thread.last_seen, latest);
  end_ = std::max(end_, latest);
}

TraceReplay::Thread* TraceReplay::thread_of(const TraceEvent& event) {
  auto found = threads_.find(event.thread);
  if (found == threads_.end()) {
    if (threads_.size() == kMostThreads) {
      ++meter_.usage().skipped_lines;
      return nullptr;
    }
    found = threads_.emplace(event.thread, Thread{event.thread, meter_.thread(event.thread)}).first;
  }
  return &found->second;
}

// Every line says which fiber has its thread.
inline void TraceReplay::follow(Thread& thread, const TraceEvent& event) {
  if (thread.phase == Phase::kLost || thread.phase == Phase::kSwitching ||
      thread.fiber == nullptr || thread.fiber->address != event.current.address) {
    return adopt(thread, event);
  }
  Fiber& fiber = *thread.fiber;
  if (event.kind == Kind::kResume || !fiber.is_name_exact) roster_.rename(fiber, event.current);
  if (event.kind == Kind::kHousekeeping ||
      (event.kind == Kind::kThreadResume && thread.phase != Phase::kRetiring)) {
    fiber.is_scheduler = true;
    return run(thread, fiber, event.time);
  }
  if (thread.phase != Phase::kLeaving && thread.phase != Phase::kWaiting) return;
  // The event loop enqueues and allocates under the name of the fiber that entered it.
  const bool is_back =
      thread.is_woken() && event.kind != Kind::kResume && event.kind != Kind::kEventLoop;
  if (is_back || is_own_doing(event.kind)) go_on(thread, std::min(thread.since, event.time));
}

// The line names a fiber that was not known to have the thread.
void TraceReplay::adopt(Thread& thread, const TraceEvent& event) {
  Fiber& fiber = roster_.identify(event.current);
  if (event.kind == Kind::kHousekeeping || event.kind == Kind::kThreadResume ||
      (fiber.name == "main" && is_runtime_thread(event.thread_name))) {
    fiber.is_scheduler = true;
  }
  Duration time = event.time;
  if (thread.phase == Phase::kSwitching) time = thread.since;
  // Had it waited since tracing was switched on, a line would have woken it.
  if (thread.phase == Phase::kLost && is_own_doing(event.kind) && thread.last_seen <= begin_ &&
      !fiber.is_enqueued && fiber.resumed_at <= begin_) {
    time = std::min(time, begin_);
  }
  if (event.kind == Kind::kEventLoop) {
    thread.fiber = &fiber;
  } else {
    run(thread, fiber, time);
  }
  if (!thread.is_named) name_thread(thread, event);
}

void TraceReplay::name_thread(Thread& thread, const TraceEvent& event) {
  if (event.current.address == 0 || event.thread_name.empty() || event.thread_name == "?") return;
  meter_.usage().threads[thread.row].name = event.thread_name;
  thread.is_named = true;
}

inline void TraceReplay::resume(Thread& thread, const TraceEvent& event) {
  seen_.scheduler = true;
  if (!thread.is_named) name_thread(thread, event);
  if (event.subject.address == 0) {
    // An isolated context's one fiber has woken, or the line was cut.
    if (thread.phase == Phase::kLeaving && !event.is_cut) meter_.idle(thread.row, thread.since);
    if (event.is_cut) thread.fiber = nullptr;
    thread.phase = Phase::kSwitching;
    thread.since = event.time;
    return;
  }
  Fiber& next = roster_.identify(event.subject);
  if (thread.phase == Phase::kRetiring) next.is_scheduler = true;
  run(thread, next, event.time);
}

inline void TraceReplay::enqueue(Thread& thread, const TraceEvent& event) {
  seen_.scheduler = true;
  Fiber& fiber = roster_.identify(event.subject);
  // The line is written afterwards, when another thread may have resumed the fiber already.
  if (event.time < fiber.resumed_at) return;
  make_ready(fiber, event.time);
  fiber.is_enqueued = true;
  if (event.kind != Kind::kEnqueueBatch) return;
  seen_.unnamed_wakeups = seen_.unnamed_wakeups || event.number > 0;
  if (&fiber == thread.fiber) go_on(thread, event.time);
}

void TraceReplay::collect(Thread& thread, Duration start, Duration end) {
  if (thread.phase == Phase::kLeaving) {
    if (thread.fiber->is_enqueued) {
      go_on(thread, thread.since);
    } else {
      wait(thread, thread.since);
    }
  }
  meter_.collect(thread.row, start);
  if (thread.phase == Phase::kLost) {
    meter_.lose(thread.row, end);
  } else if (thread.phase == Phase::kRunning && !thread.fiber->is_scheduler) {
    meter_.run(thread.row, roster_.row(*thread.fiber), end);
  } else {
    meter_.idle(thread.row, end);
  }
}

inline void TraceReplay::run(Thread& thread, Fiber& fiber, Duration time) {
  thread.fiber = &fiber;
  thread.phase = Phase::kRunning;
  if (fiber.is_scheduler) {
    meter_.idle(thread.row, time);
  } else {
    report_wait(fiber, time);
    meter_.run(thread.row, roster_.row(fiber), time);
  }
  fiber.is_enqueued = false;
  fiber.ready_at = kNever;
  fiber.resumed_at = time;
}

// The fiber that gave up the thread has it back, for a new run.
void TraceReplay::go_on(Thread& thread, Duration time) {
  meter_.idle(thread.row, time);
  run(thread, *thread.fiber, time);
}

void TraceReplay::wait(Thread& thread, Duration time) {
  meter_.idle(thread.row, time);
  thread.phase = Phase::kWaiting;
  thread.since = time;
}

// No later line will settle what the thread has done since its last one.
void TraceReplay::lose(Thread& thread, Duration time) {
  const bool is_between = thread.phase == Phase::kLeaving || thread.phase == Phase::kWaiting;
  const Duration since = std::min(thread.since, time);
  if (thread.fiber == nullptr) {
    if (thread.phase == Phase::kSwitching) time = since;
  } else if (thread.phase == Phase::kSwitching || (is_between && thread.fiber->is_enqueued)) {
    if (since < time) go_on(thread, since);
  } else if (is_between) {
    meter_.idle(thread.row, since);
  }
  meter_.lose(thread.row, time);
  thread.phase = Phase::kLost;
  thread.fiber = nullptr;
}

inline void TraceReplay::make_ready(Fiber& fiber, Duration time) const {
  fiber.ready_at = fiber.ready_in == stretch_ ? std::min(fiber.ready_at, time) : time;
  fiber.ready_in = stretch_;
}

void TraceReplay::report_wait(Fiber& fiber, Duration until) {
  if (fiber.ready_at <= until && fiber.ready_in == stretch_) {
    meter_.make_runnable(roster_.row(fiber), fiber.ready_at);
  }
}

}  // namespace biopsy::crystal
