#include "workflows/leaks/leak_hunt.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/io/file_version.h"
#include "base/numbers.h"
#include "base/text.h"
#include "findings/inspected_value.h"
#include "heap/diff/landmarks.h"
#include "workflows/leaks/process_growth.h"

namespace biopsy {
namespace {

// The holder may have moved or died since, and then there is nothing to show.
void add_newest_entries(const Runtimes& runtimes, const Target& target, const DumpOptions& options,
                        LeakSuspect& suspect, Monitor& monitor) try {
  constexpr uint64_t kShown = 5;
  constexpr size_t kLongest = 160;
  const auto* inspector = runtimes.detect(target).find<ValueInspector>();
  const auto holder = std::ranges::find_if(suspect.path, &Holding::is_collection);
  if (inspector == nullptr || holder == suspect.path.end() || holder - suspect.path.begin() > 1)
    return;
  const InspectedValue found = inspector->inspect(
      target, to_string(holder->address),
      {.depth = 0, .most_fields = kShown, .from_end = true, .symbols_file = options.symbols_file},
      monitor);
  if (found.type != holder->type) return;
  for (const NamedValue& field : found.fields) {
    suspect.newest.push_back(shorten(found.has_keys ? field.name : field.value, kLongest));
  }
} catch (const Error& error) {
  monitor.check();  // a --timeout is an Error too
  monitor.warn(fmt::format("Cannot show a suspect's entries: {}", error.what()));
}

// Only one heap is whole at a time, so each process is judged right after its last snapshot.
class Hunt {
 public:
  Hunt(WorkflowContext& context, Turns& turns, const LeakSchedule& schedule)
      : context_(context),
        turns_(turns),
        schedule_(schedule),
        interval_(schedule.duration / static_cast<int64_t>(schedule.snapshots - 1)),
        growths_(turns.size()) {}

  // Ctrl-C and a breakpoint bring the last snapshot forward; an exit leaves those that were taken.
  std::map<const Target*, LeakHunt> run() && {
    auto began = Clock::now();
    turns_.each([&](size_t index) {
      Target& target = turns_[index];
      growths_[index] = std::make_unique<ProcessGrowth>(
          context_, context_.runtimes().detect(target), target, schedule_.options);
      try {
        take(index);
      } catch (const Unsafe& refusal) {
        throw Unsafe(
            refusal.what(),
            refusal.next_step() +
                " For native memory, `heap malloc` and `heap track --native` work without a copy.");
      }
      growths_[index]->make_room();
    });
    context_.announce_recording(turns_.root(), schedule_.duration);
    for (size_t taken = 1; taken < schedule_.snapshots && is_on(); ++taken) {
      const SampledRun stretch = wait(Clock::now() - began);
      if (stretch.end == End::kExited) {
        context_.monitor().warn(turns_.root().name() + " has exited.");
        break;
      }
      began = Clock::now();
      const bool is_last = taken + 1 == schedule_.snapshots || stretch.end != End::kElapsed;
      turns_.each([&](size_t index) { take_later(index, stretch, is_last); });
    }
    turns_.each([&](size_t index) { judge(index); });
    return std::move(hunts_);
  }

 private:
  using End = SampledRun::End;

  bool is_on() const {
    for (size_t index = 0; index < turns_.size(); ++index) {
      if (growths_[index] && !turns_.failure_of(index)) return true;
    }
    return false;
  }

  // Each has run while the others had their turns, unless a debugger holds it.
  SampledRun wait(Duration last_round) {
    // Enough readings that each part of the run has one between two peaks.
    const Duration between_readings = std::clamp<Duration>(
        schedule_.duration / 600, std::chrono::milliseconds(5), std::chrono::milliseconds(50));
    const Sampler idle{.interval = between_readings, .tick = [&] {
                         for (const auto& growth : growths_) {
                           if (growth) growth->read_size();
                         }
                         return true;
                       }};
    const Duration others = last_round - last_round / static_cast<int64_t>(turns_.size());
    const SampledRun stretch = turns_.run_with(idle, std::max(interval_ - others, interval_ / 4));
    ran_ += stretch.elapsed;
    return stretch;
  }

  // A debugger's process does not run while we work.
  void take(size_t index) {
    growths_[index]->take_snapshot(turns_[index].stands_still() ? ran_
                                                                : Duration(Clock::now() - start_));
  }

  void take_later(size_t index, const SampledRun& stretch, bool is_last) {
    if (!growths_[index]) return;
    ProcessGrowth& growth = *growths_[index];
    try {
      take(index);
    } catch (const Error& error) {
      context_.monitor().check();
      if (growth.snapshots().count() < kLeastSnapshots) throw;
      context_.monitor().warn(std::string("stopping early: ") + error.what());
      return judge(index);
    }
    // Too short an interval would pass for growth that has stopped.
    if (stretch.end != End::kElapsed && stretch.elapsed < interval_ / 2 &&
        growth.snapshots().count() > kLeastSnapshots) {
      growth.drop_last_but_one();
    }
    is_last ? judge(index) : growth.make_room();
  }

  void judge(size_t index) {
    const std::unique_ptr<ProcessGrowth> growth = std::move(growths_[index]);
    if (!growth) return;
    if (const size_t count = growth->snapshots().count(); count < kLeastSnapshots) {
      throw Error(fmt::format("the run ended after {}, and it takes three to see steady growth.",
                              format_count(count, "snapshot")),
                  "Let it run for longer, or give a shorter -d.");
    }
    Target& target = turns_[index];
    const bool shows_values = schedule_.with_values && growth->snapshots().newest();
    for (LeakSuspect& suspect : (hunts_[&target] = growth->judge()).suspects) {
      if (!shows_values) break;
      add_newest_entries(context_.runtimes(), target, schedule_.options, suspect,
                         context_.monitor());
    }
  }

  WorkflowContext& context_;
  Turns& turns_;
  const LeakSchedule& schedule_;
  Duration interval_;
  Clock::time_point start_ = Clock::now();
  Duration ran_{};
  std::vector<std::unique_ptr<ProcessGrowth>> growths_;  // null once it is judged
  std::map<const Target*, LeakHunt> hunts_;
};

}  // namespace

LeakHunt hunt_in_dumps(const std::vector<std::string>& dumps,
                       const std::function<std::shared_ptr<Heap>(const std::string&)>& load,
                       Monitor& monitor) {
  Snapshots snapshots(monitor);
  Landmarks first;
  std::string process;
  for (const std::string& dump : dumps) {
    snapshots.make_room();
    std::shared_ptr<Heap> heap = load(dump);
    const Landmarks landmarks(heap->graph(), movement_of(heap->origin()));
    if (snapshots.count() == 0) first = landmarks;
    const HeapOrigin origin = heap->origin();
    if (process.empty()) process = origin.process;
    if (landmarks.are_of_another_process(first) ||
        (!origin.process.empty() && origin.process != process)) {
      throw Error(fmt::format("{} and {} are of different processes, so they show no growth.",
                              dumps.front(), dump),
                  "Name dumps of one process. `heap diff` compares any two.");
    }
    const FileVersion version = FileVersion::of(dump).value_or(FileVersion());
    constexpr uint64_t kLatestMs = INT64_MAX / 1'000'000;
    const Duration taken_at =
        origin.taken_at_ms ? std::chrono::milliseconds(std::min(*origin.taken_at_ms, kLatestMs))
                           : Duration(version.modified_ns);
    snapshots.add(std::move(heap), taken_at,
                  &dump == &dumps.back() ? WithSites::kYes : WithSites::kNo);
  }
  LeakHunt hunt = snapshots.judge(Spacing::kGuessed);
  if (hunt.suspects.empty()) hunt.slowing = snapshots.suspects(Spacing::kAny);
  return hunt;
}

std::map<const Target*, LeakHunt> hunt_in_processes(WorkflowContext& context, Turns& turns,
                                                    const LeakSchedule& schedule) {
  if (!turns.root().is_live()) {
    throw UsageError("a core does not change, so nothing in it grows.",
                     "Name a process with -p PID, or three or more dumps.");
  }
  return Hunt(context, turns, schedule).run();
}

}  // namespace biopsy
