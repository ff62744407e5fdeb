// Where a trace begins, breaks off and ends, and what it cannot tell.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "crystal/tracing/replay/replay.h"

namespace biopsy::crystal {
namespace {

using Kind = TraceEvent::Kind;

constexpr int64_t kVersion = 1;

Error no_events(const Usage& usage, bool was_switched_on) {
  if (usage.unknown_events > 0) {
    return Error(fmt::format("{} has no events that biopsy knows, only {}.", usage.source,
                             format_count(usage.unknown_events, "unknown event")),
                 "Trace the sched section of Crystal 1.14 to 1.21.");
  }
  if (was_switched_on) {
    return Error(fmt::format("{} has no events, although tracing was on.", usage.source),
                 "If that was with the sched section, no fiber gave up its thread: the process was "
                 "idle, or one fiber never yields. `fibers` shows which.");
  }
  return Error(fmt::format("{} has no events of a Crystal trace.", usage.source),
               "A program built with -Dtracing writes them after `tracing on`, or when it is "
               "started with CRYSTAL_TRACE=sched.");
}

}  // namespace

void TraceReplay::play_own(const TraceEvent& event) {
  if (event.kind == Kind::kSpawnSite) {
    roster_.set_spawn_site(event.subject.address, {.file = std::string(event.subject.name),
                                                   .line = static_cast<uint32_t>(event.number),
                                                   .origin = Frame::Origin::kUser});
    return;
  }
  if (event.kind == Kind::kMarking) {
    return stop_world(event.time, Duration(event.number), Duration(event.unplaced));
  }
  if (event.kind == Kind::kContinued) {
    begin_ = event.time;
    return;
  }
  if (event.kind == Kind::kBegin && event.number > kVersion) {
    throw Error(fmt::format("the trace is of version {}, and this biopsy reads version {}.",
                            event.number, kVersion),
                "Read it with the biopsy that wrote it.");
  }
  const bool is_whole = event.kind == Kind::kEnd || event.kind == Kind::kHeld;
  if (is_whole) end_ = std::max(end_, event.time);
  if (event.kind != Kind::kEnd) ++stretch_;
  for (auto& [id, thread] : threads_) {
    lose(thread, is_whole ? end_ : thread.last_seen);
  }
  begin_ = event.kind == Kind::kBegin ? event.time : kNever;
  if (event.kind == Kind::kBegin) ++seen_.beginnings;
  if (event.kind == Kind::kGap) seen_.dropped_lines += event.number;
}

void TraceReplay::stop_world(Duration start, Duration length, Duration unplaced) {
  seen_.collector_hooks = true;
  if (length == Duration() && unplaced == Duration()) return;
  for (auto& [id, thread] : threads_) {
    if (thread.is_woken()) go_on(thread, std::min(thread.since, start));
    const bool has_fiber = thread.phase == Phase::kRunning ||
                           (thread.phase == Phase::kLeaving && thread.fiber->is_enqueued);
    if (!has_fiber || thread.fiber->is_scheduler) continue;
    collect(thread, start, start + length);
    unplaced_.add(thread.row, roster_.row(*thread.fiber), unplaced);
  }
}

Usage TraceReplay::finish(std::string source) {
  Usage& usage = meter_.usage();
  usage.source = std::move(source);
  usage.method = Usage::Method::kEvents;
  if (usage.observations == 0) throw no_events(usage, seen_.beginnings > 0);

  for (auto& [id, thread] : threads_) lose(thread, end_);
  // In the order of addresses, so that the rows do not depend on the hash table.
  std::vector<Fiber*> ready;
  for (auto& [address, fiber] : roster_.fibers()) {
    if (!fiber.is_scheduler && fiber.ready_at != kNever) ready.push_back(&fiber);
  }
  std::ranges::sort(ready, {}, &Fiber::address);
  for (Fiber* fiber : ready) report_wait(*fiber, end_);

  // Switched on late, the runtime reports only the collections that the program asks for.
  usage.knows_collector = seen_.collector_hooks || (seen_.collection && seen_.beginnings == 0);
  add_notes(usage);
  Usage finished = std::move(meter_).finish(end_);
  unplaced_.give_to_collector(finished);
  return finished;
}

void TraceReplay::add_notes(Usage& usage) const {
  if (!seen_.scheduler) {
    usage.notes.emplace_back(
        "The trace has no scheduler events, so each stretch, idle or not, counts for the fiber "
        "that wrote the line before it. Trace the sched section for true times.");
    for (FiberUsage& fiber : usage.fibers) fiber.runnable.reset();
  }
  if (seen_.dropped_lines > 0) {
    usage.notes.push_back(fmt::format("The trace lacks {}, whose time counts for nothing.",
                                      format_count(seen_.dropped_lines, "dropped line")));
  }
  if (seen_.beginnings > 1) {
    usage.notes.push_back(
        fmt::format("Tracing was switched on {} times. The time in between counts for nothing.",
                    format_count(seen_.beginnings)));
  }
  if (seen_.unnamed_wakeups) {
    usage.notes.emplace_back(
        "The runtime names only one of the fibers that I/O wakes at once, so the others may have "
        "been runnable for longer.");
  }
  if (roster_.has_merged()) {
    usage.notes.push_back(
        fmt::format("After the first {} fibers, those that used the same address share a row.",
                    format_count(FiberRoster::kMostRows)));
  }
}

}  // namespace biopsy::crystal
