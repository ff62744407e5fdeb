#include "workflows/leaks/leak_hunt.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/io/file_version.h"
#include "base/numbers.h"
#include "heap/diff/landmarks.h"
#include "workflows/leaks/process_growth.h"

namespace biopsy {
namespace {

// Ctrl-C and a breakpoint bring the last snapshot forward; an exit leaves those that were taken.
void take_snapshots(WorkflowContext& context, Target& target, const LeakSchedule& schedule,
                    ProcessGrowth& growth) {
  const Snapshots& snapshots = growth.snapshots();
  using End = SampledRun::End;
  Monitor& monitor = context.monitor();
  const Duration duration = schedule.duration;
  const size_t wanted = schedule.snapshots;
  const Duration interval = duration / static_cast<int64_t>(wanted - 1);
  // Enough readings that each part of the run has one between two peaks.
  const Duration between_readings = std::clamp<Duration>(
      duration / 600, std::chrono::milliseconds(5), std::chrono::milliseconds(50));
  const Sampler idle{.interval = between_readings, .tick = [&] {
                       growth.read_size();
                       return true;
                     }};
  const auto start = Clock::now();
  Duration ran{};
  const auto take = [&] {
    // A debugger's process does not run while we work.
    growth.take_snapshot(target.stands_still() ? ran : Duration(Clock::now() - start));
  };
  take();
  context.announce_recording(target, duration);
  while (snapshots.count() < wanted) {
    growth.make_room();
    const SampledRun stretch = target.run_with(idle, interval, monitor);
    ran += stretch.elapsed;
    if (stretch.end == End::kExited) {
      monitor.warn(target.name() + " has exited.");
      return;
    }
    try {
      take();
    } catch (const Error& error) {
      monitor.check();
      if (snapshots.count() < kLeastSnapshots) throw;
      monitor.warn(std::string("stopping early: ") + error.what());
      return;
    }
    if (stretch.end == End::kElapsed) continue;
    // Too short an interval would pass for growth that has stopped.
    if (stretch.elapsed < interval / 2 && snapshots.count() > kLeastSnapshots) {
      growth.drop_last_but_one();
    }
    return;
  }
}

}  // namespace

LeakHunt hunt_in_dumps(const std::vector<std::string>& dumps,
                       const std::function<std::shared_ptr<Heap>(const std::string&)>& load,
                       Monitor& monitor) {
  Snapshots snapshots(monitor);
  Landmarks first;
  for (const std::string& dump : dumps) {
    snapshots.make_room();
    std::shared_ptr<Heap> heap = load(dump);
    const Landmarks landmarks(heap->graph(), movement_of(heap->origin()));
    if (snapshots.count() == 0) first = landmarks;
    if (landmarks.are_of_another_process(first)) {
      throw Error(fmt::format("{} and {} are of different processes, so they show no growth.",
                              dumps.front(), dump),
                  "Name dumps of one process. `heap diff` compares any two.");
    }
    const FileVersion version = FileVersion::of(dump).value_or(FileVersion());
    snapshots.add(std::move(heap), Duration(version.modified_ns));
  }
  LeakHunt hunt = snapshots.judge(Spacing::kGuessed);
  if (hunt.suspects.empty()) hunt.slowing = snapshots.suspects(Spacing::kAny);
  return hunt;
}

LeakHunt hunt_in_process(WorkflowContext& context, Target& target, const LeakSchedule& schedule) {
  if (!target.is_live()) {
    throw UsageError("a core does not change, so nothing in it grows.",
                     "Name a process with -p PID, or three or more dumps.");
  }
  ProcessGrowth growth(context, context.runtimes().detect(target), target, schedule.options);
  take_snapshots(context, target, schedule, growth);
  const Snapshots& snapshots = growth.snapshots();
  if (snapshots.count() < kLeastSnapshots) {
    throw Error(fmt::format("the run ended after {}, and it takes three to see steady growth.",
                            format_count(snapshots.count(), "snapshot")),
                "Let it run for longer, or give a shorter -d.");
  }
  return growth.judge();
}

}  // namespace biopsy
