#include "workflows/leaks/leak_hunt.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <unordered_map>

#include "base/io/file_version.h"
#include "base/numbers.h"
#include "fibers/snapshot.h"
#include "heap/diff/landmarks.h"
#include "heap/leaks/fibers.h"
#include "runtime/abilities.h"
#include "workflows/leaks/resident_size.h"

namespace biopsy {
namespace {

// The digests so far, and the one heap that is whole: the newest, until another is due.
class Snapshots {
 public:
  explicit Snapshots(Monitor& monitor) : monitor_(monitor) {}

  size_t count() const { return digests_.size(); }
  const Heap* newest() const { return newest_.get(); }
  void make_room() { newest_.reset(); }

  void add(std::shared_ptr<Heap> heap, Duration taken_at) {
    digests_.push_back(digest_heap(heap->graph(), monitor_));
    digests_.back().taken_at = taken_at;
    origin_ = heap->origin();
    skipped_lines_ += heap->skipped_lines();
    newest_ = std::move(heap);
  }

  void drop_last_but_one() { digests_.erase(digests_.end() - 2); }
  Duration elapsed() const { return digests_.back().taken_at - digests_.front().taken_at; }

  std::vector<LeakSuspect> suspects(Spacing spacing) const {
    std::vector<LeakSuspect> found = find_leaks(digests_, spacing, monitor_);
    for (LeakSuspect& suspect : found) {
      if (newest_) extend_to_root(suspect, *newest_, monitor_);
      if (origin_.collector.names_roots) name_after_root(suspect);
    }
    // A new fiber is told by its address.
    if (!origin_.collector.moves_objects)
      gather_leaked_fibers(found, digests_.front(), digests_.back());
    merge_namesakes(found);
    return found;
  }

  LeakHunt judge(Spacing spacing) const {
    LeakHunt hunt{.suspects = suspects(spacing),
                  .records_sites = origin_.collector.records_sites,
                  .skipped_lines = skipped_lines_};
    for (const HeapDigest& digest : digests_) hunt.reachable.push_back(digest.reachable);
    return hunt;
  }

 private:
  Monitor& monitor_;
  std::vector<HeapDigest> digests_;
  std::shared_ptr<Heap> newest_;
  HeapOrigin origin_;
  uint64_t skipped_lines_ = 0;
};

// Ctrl-C and a breakpoint bring the last snapshot forward; an exit leaves those that were taken.
void take_snapshots(WorkflowContext& context, const Runtime& runtime, Target& target,
                    const LeakSchedule& schedule, Snapshots& snapshots) {
  using End = SampledRun::End;
  Monitor& monitor = context.monitor();
  const Duration duration = schedule.duration;
  const size_t wanted = schedule.snapshots;
  const Duration interval = duration / static_cast<int64_t>(wanted - 1);
  const Sampler idle{.interval = std::chrono::milliseconds(100), .tick = [] { return true; }};
  const auto start = Clock::now();
  Duration ran{};
  const auto take = [&] {
    // A debugger's process does not run while we work.
    const Duration now = target.stands_still() ? ran : Duration(Clock::now() - start);
    TakenHeap taken = take_heap(runtime, target, schedule.options, kLeakColumns, monitor);
    context.add_pause(taken.pause);
    snapshots.add(std::move(taken.heap), now);
  };
  take();
  context.announce_recording(target, duration);
  while (snapshots.count() < wanted) {
    snapshots.make_room();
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
      snapshots.drop_last_but_one();
    }
    return;
  }
}

void ask_for_names(WorkflowContext& context, const HolderNamer& namer, Target& target,
                   std::vector<LeakSuspect>& suspects) {
  std::vector<std::vector<Address>> paths;
  for (const LeakSuspect& suspect : suspects) {
    std::vector<Address>& path = paths.emplace_back();
    for (const Holding& step : suspect.path) {
      if (!step.is_root()) path.push_back(step.address);
    }
  }
  Duration pause{};
  const std::vector<std::string> names =
      namer.name_holders(target, paths, pause, context.monitor());
  context.add_pause(pause);
  for (size_t i = 0; i < suspects.size(); ++i) suspects[i].name = names.at(i);
  merge_namesakes(suspects);
}

// Also drops the fibers that have ended since the last snapshot.
void ask_for_spawn_sites(WorkflowContext& context, const Runtime& runtime, Target& target,
                         const std::string& symbols_file, std::vector<SeenFiber>& fibers) {
  const auto* reader = runtime.find<FiberReader>();
  if (fibers.empty() || reader == nullptr) return;
  const FiberOptions options{.reachability = false, .symbols_file = symbols_file};
  FiberSnapshot snapshot;
  try {
    snapshot = reader->read_fibers(target, options, context.monitor());
  } catch (const Error& error) {
    context.monitor().check();  // a --timeout is an Error too
    context.monitor().warn(
        fmt::format("Cannot tell where the fibers were spawned: {}", error.what()));
    return;
  }
  context.add_pause(snapshot.pause);
  std::unordered_map<Address, const Frame*> sites;
  for (const Fiber& fiber : snapshot.fibers) sites[fiber.id] = snapshot.spawn_site_of(fiber);
  std::erase_if(fibers, [&](const SeenFiber& fiber) { return !sites.contains(fiber.address); });
  for (SeenFiber& fiber : fibers) {
    if (const Frame* site = sites[fiber.address]) fiber.spawned_at = {site->file, site->line};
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
  const Runtime& runtime = context.runtimes().detect(target);
  Monitor& monitor = context.monitor();
  Snapshots snapshots(monitor);
  take_snapshots(context, runtime, target, schedule, snapshots);
  if (snapshots.count() < kLeastSnapshots) {
    throw Error(fmt::format("the run ended after {}, and it takes three to see steady growth.",
                            format_count(snapshots.count(), "snapshot")),
                "Let it run for longer, or give a shorter -d.");
  }
  LeakHunt hunt = snapshots.judge(Spacing::kTimed);
  hunt.elapsed = snapshots.elapsed();
  if (snapshots.newest() == nullptr) return hunt;  // it has exited, or cannot be copied any more
  if (hunt.suspects.empty()) {
    hunt.resident = explain_resident_size(runtime, target, *snapshots.newest(), monitor);
    return hunt;
  }
  snapshots.make_room();
  // Names take a copy, which --in-place rules out.
  if (const auto* namer = runtime.find<HolderNamer>();
      namer != nullptr && !schedule.options.in_place) {
    ask_for_names(context, *namer, target, hunt.suspects);
  }
  for (LeakSuspect& suspect : hunt.suspects) {
    ask_for_spawn_sites(context, runtime, target, schedule.options.symbols_file,
                        suspect.new_fibers);
  }
  return hunt;
}

}  // namespace biopsy
