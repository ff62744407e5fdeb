#include "crystal/crystal_runtime.h"

#include "crystal/allocations/allocators.h"
#include "crystal/allocations/track.h"
#include "crystal/allocations/trim.h"
#include "crystal/cpu_time/sample_usage.h"
#include "crystal/crystal.h"
#include "crystal/gc/counters.h"
#include "crystal/gc/still_heap.h"
#include "crystal/heap/read_heap.h"
#include "crystal/profiler/sampler.h"
#include "crystal/tracing/replay/trace_reader.h"
#include "crystal/tracing/switch.h"
#include "crystal/values/inspect_value.h"
#include "findings/vitals.h"
#include "heap/dump_format/dump_writer.h"
#include "profile/profiler.h"
#include "runtime/abilities.h"
#include "runtime/heap_reader.h"
#include "target/frozen_target.h"

namespace biopsy::crystal {
namespace {

// Past this the guardian lets the process go, whatever has become of the command.
constexpr Duration kLongestStopInPlace = std::chrono::seconds(30);

HeapOptions heap_options(const DumpOptions& options) {
  if (options.collect_first) {
    throw UsageError("--gc is for Ruby: a Crystal heap is only read, and no code runs for that.",
                     "Leave it out. What a collection would free is listed as unreachable.");
  }
  if (options.free_slots_too) {
    throw UsageError("--full is for Ruby: a Crystal dump has no records of free slots.",
                     "Leave it out. `heap summary` gives their total, as slack.");
  }
  return {.symbols_file = options.symbols_file};
}

HeapOrigin origin_of(const HeapTotals& totals) {
  return {.runtime = "Crystal",
          .collector = kConservativeCollector,
          .heap_bytes = totals.heap_bytes,
          .slack_bytes = totals.slack_bytes};
}

class Crystal final : public Runtime,
                      public HeapReader,
                      public ValueInspector,
                      public FiberReader,
                      public FiberSelector,
                      public TracingSwitch,
                      public UsageSampler,
                      public SchedulerEvents,
                      public StackProfiler,
                      public AllocationTracker,
                      public MallocTrimmer,
                      public CollectorReader {
 public:
  std::string_view name() const override { return "Crystal"; }
  bool recognizes(const Target& target) const override { return crystal::recognizes(target); }

  TakenHeap read_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                      Monitor& monitor) const override {
    const HeapOptions checked = heap_options(options);
    GraphBuilder builder(columns);
    HeapTotals totals;
    const auto read = [&](Target& source) {
      totals = crystal::read_heap(source, checked, builder, monitor);
    };
    if (options.in_place) {
      Safeguards patient = target.safeguards();
      patient.max_pause = kLongestStopInPlace;
      target.set_safeguards(patient);
      const Duration pause = target.while_stopped([&](const std::vector<Thread>& threads) {
        FrozenTarget stopped(target, threads);
        read(stopped);
      });
      totals.pause = pause;
    } else {
      read(target);
    }
    return {std::make_shared<Heap>(std::move(builder).finish(monitor), 0, origin_of(totals)),
            totals.pause};
  }

  DumpResult save_heap(Target& target, const DumpOptions& options, Contents contents, Sink& out,
                       Monitor& monitor) const override {
    // Through the graph, so that the stopped process does not wait for the disk.
    if (options.in_place) return HeapReader::save_heap(target, options, contents, out, monitor);
    DumpResult result;
    const auto write = [&](HeapListing& listing, const HeapTotals& totals) {
      write_heap_dump(listing, origin_of(totals), out, monitor);
      result = {totals.pause, listing.object_count()};
    };
    list_heap(target, heap_options(options), contents == Contents::kWhole, write, monitor);
    return result;
  }

  Way check_heap(Target& target, const std::function<Duration()>& check_copy) const override {
    const auto plan = gc::StillHeap::plan(target, check_copy);
    return {plan.is_copy ? "through a copy" : "by reads alone", plan.expected_pause};
  }

  Registers saved_registers(const Target& target, Address fiber) const override {
    return crystal::saved_registers(target, fiber);
  }

  InspectedValue inspect(const Target& target, const std::string& what,
                         const InspectOptions& options, Monitor& monitor) const override {
    return inspect_value(target, what, options, monitor);
  }

  FiberSnapshot read_fibers(Target& target, const FiberOptions& options,
                            Monitor& monitor) const override {
    return crystal::read_fibers(target, options, monitor);
  }

  TracingStatus tracing_status(Target& target, Monitor& monitor) const override {
    return crystal::tracing_status(target, monitor);
  }
  TracingStatus tracing_on(Target& target, const TracingRequest& request,
                           Monitor& monitor) const override {
    return crystal::tracing_on(target, request, monitor);
  }
  TracingStatus tracing_off(Target& target, Monitor& monitor) const override {
    return crystal::tracing_off(target, monitor);
  }
  Intrusion tracing_intrusion() const override { return Intrusion::kPipe; }
  std::string_view tracing_in_brief() const override {
    return "of the scheduler and the collector";
  }

  std::unique_ptr<UsageProbe> tap_events(Target& target, Monitor& monitor) const override {
    return crystal::tap_events(target, monitor);
  }
  Usage read_trace(const std::string& path, UsageMeter& meter, Monitor& monitor) const override {
    return crystal::read_trace(path, meter, monitor);
  }

  std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                           Monitor& monitor) const override {
    return crystal::sample_usage(target, symbols_file, monitor);
  }

  std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                         Recording& recording, Monitor& monitor) const override {
    return crystal::open_sampler(target, options, recording, monitor);
  }

  void check_allocators(const Target& target, const std::string& symbols_file) const override {
    find_allocators(target, Modules(target, symbols_file));
  }
  Allocations track_allocations(Target& target, const TrackOptions& options,
                                const std::function<void()>& on_start,
                                Monitor& monitor) const override {
    return crystal::track_allocations(target, options, on_start, monitor);
  }

  Duration trim_malloc(Target& target, const native::TrimCall& trim,
                       Monitor& monitor) const override {
    return crystal::trim_malloc(target, trim, monitor);
  }

  Read open_collector(const Target& target) const override {
    const Modules modules(target);
    std::optional<gc::CounterPlaces> places = gc::find_counters(target, modules);
    // A collector before 8.2 fails that search, but still shows its count of collections.
    if (!places) places.emplace(target, modules, gc::require_tables(target, modules));
    return [&target, places = *places](Vitals& vitals) {
      const gc::Counters counters = places.read(target);
      vitals[Gauge::kCollections] = as_figure(counters.collections);
      vitals[Gauge::kHeap] = as_figure(counters.heap_bytes);
    };
  }
};

}  // namespace

const Runtime& runtime() {
  static const Crystal instance;
  return instance;
}

}  // namespace biopsy::crystal
