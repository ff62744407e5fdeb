#include "fibers/cpu_time/meter.h"

#include <algorithm>
#include <utility>

#include "fibers/cpu_time/add_time.h"

namespace biopsy {

using Kind = Slice::Kind;

namespace {

void end_wait(FiberUsage& fiber, std::optional<Duration>& since, Duration time) {
  if (!since) return;
  if (!fiber.runnable) fiber.runnable = Duration();
  add_time(*fiber.runnable, std::max(time - *since, Duration()));
  since.reset();
}

}  // namespace

UsageMeter::Index UsageMeter::thread(uint64_t id) {
  const auto [entry, is_new] = thread_indexes_.try_emplace(id, threads_.size());
  if (is_new) {
    usage_.threads.push_back({.id = id});
    threads_.push_back({.slice = {.thread = entry->second}});
  }
  return entry->second;
}

UsageMeter::Index UsageMeter::fiber(Address id) {
  const auto [entry, is_new] = fiber_indexes_.try_emplace(id, usage_.fibers.size());
  if (is_new) {
    usage_.fibers.push_back({.id = id});
    runnable_since_.emplace_back();
  }
  return entry->second;
}

void UsageMeter::run(Index thread, Index fiber, Duration time) {
  end_wait(usage_.fibers[fiber], runnable_since_[fiber], time);
  enter(thread, Kind::kFiber, fiber, time);
}

void UsageMeter::hold(Index thread, Duration time) {
  ThreadState& state = threads_[thread];
  const Index running = state.running;
  const Duration ran = state.slice.kind == Kind::kFiber
                           ? std::max(time - state.slice.start, Duration())
                           : Duration();
  const Duration run_length = state.run_length + ran;
  lose(thread, time);
  state.running = running;
  state.run_length = run_length;
}

void UsageMeter::make_runnable(Index fiber, Duration time) {
  if (!runnable_since_[fiber]) runnable_since_[fiber] = time;
}

void UsageMeter::enter(Index thread, Kind kind, Index fiber, Duration time) {
  ThreadState& state = threads_[thread];
  Slice& slice = state.slice;
  if (kind == slice.kind && fiber == slice.fiber) return;
  if (slice.kind != Kind::kUnknown) time = std::max(time, slice.start);
  if (slice.kind == Kind::kUnknown) start_ = std::min(start_.value_or(time), time);

  slice.length = time - slice.start;
  ThreadUsage& totals = usage_.threads[thread];
  if (slice.kind == Kind::kIdle) add_time(totals.idle, slice.length);
  if (slice.kind == Kind::kCollector) add_time(totals.collecting, slice.length);
  if (slice.kind == Kind::kFiber) {
    FiberUsage& ran = usage_.fibers[slice.fiber];
    add_time(totals.in_fibers, slice.length);
    add_time(ran.active, slice.length);
    add_time(state.run_length, slice.length);
    ran.longest_run = std::max(ran.longest_run, state.run_length);
  }
  if (on_slice_ && slice.kind != Kind::kUnknown && slice.length > Duration()) on_slice_(slice);

  const Index running = kind == Kind::kFiber ? fiber : kNoFiber;
  if (kind != Kind::kCollector && running != state.running) {
    state.running = running;
    state.run_length = {};
    if (running != kNoFiber) ++usage_.fibers[running].switches;
  }
  slice.start = time;
  slice.fiber = fiber;
  slice.kind = kind;
}

Usage UsageMeter::finish(Duration end) && {
  for (Index thread = 0; thread < threads_.size(); ++thread) lose(thread, end);
  for (Index fiber = 0; fiber < runnable_since_.size(); ++fiber) {
    end_wait(usage_.fibers[fiber], runnable_since_[fiber], end);
  }
  usage_.duration = std::max(end - start_.value_or(end), Duration());
  return std::move(usage_);
}

}  // namespace biopsy
