#include "ruby/ruby_runtime.h"

#include "fibers/cpu_time/probe.h"
#include "findings/vitals.h"
#include "malloc/tracking/track_native.h"
#include "profile/profiler.h"
#include "ruby/allocations/track.h"
#include "ruby/allocations/trim.h"
#include "ruby/call_counter/call_timer.h"
#include "ruby/call_counter/profiler.h"
#include "ruby/call_counter/shared.h"
#include "ruby/cpu_time/collector_gauges.h"
#include "ruby/cpu_time/sample_usage.h"
#include "ruby/fibers/read_fibers.h"
#include "ruby/heap/free_slots.h"
#include "ruby/heap/inspect_value.h"
#include "ruby/heap/objspace.h"
#include "ruby/heap/read_heap.h"
#include "ruby/injection/safe_point.h"
#include "ruby/profiler/sampler.h"
#include "ruby/tracing/switch.h"
#include "ruby/vm/interpreter.h"
#include "runtime/abilities.h"

namespace biopsy::ruby {
namespace {

class Ruby final : public Runtime,
                   public HeapReader,
                   public ValueInspector,
                   public FiberReader,
                   public TracingSwitch,
                   public UsageSampler,
                   public StackProfiler,
                   public CallCounter,
                   public MethodTimer,
                   public AllocationTracker,
                   public MallocTrimmer,
                   public CollectorReader {
 public:
  std::string_view name() const override { return "Ruby"; }
  bool recognizes(const Target& target) const override { return ruby::recognizes(target); }
  RuntimeBuild identify(const Target& target) const override { return ruby::identify(target); }

  TakenHeap read_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                      Monitor& monitor) const override {
    return ruby::read_heap(target, options, columns, monitor);
  }

  DumpResult save_heap(Target& target, const DumpOptions& options, Contents contents, Sink& out,
                       Monitor& monitor) const override {
    if (!target.is_live()) return HeapReader::save_heap(target, options, contents, out, monitor);
    return dump_heap(target, options, contents, out, monitor);
  }

  bool runs_code_for_heap() const override { return true; }
  bool is_biopsys(const Mapping& mapping) const override {
    constexpr uint64_t kLargestPage = 64 << 10;
    return mapping.inode == 0 && mapping.size() - sizeof(exact::Arena) < kLargestPage;
  }

  bool claims_others_memory(std::string_view type) const override {
    return type == "Fiddle::Pointer";
  }

  uint64_t free_slot_bytes(const HeapGraph& graph) const override {
    return ruby::free_slot_bytes(graph);
  }

  InspectedValue inspect(const Target& target, const std::string& what,
                         const InspectOptions& options, Monitor& monitor) const override {
    return inspect_value(target, what, options, monitor);
  }

  FiberSnapshot read_fibers(Target& target, const FiberOptions& options,
                            Monitor& monitor) const override {
    return ruby::read_fibers(target, options, monitor);
  }

  TracingStatus tracing_status(Target& target, Monitor& monitor) const override {
    return ruby::tracing_status(target, monitor);
  }
  TracingStatus tracing_on(Target& target, const TracingRequest& request,
                           Monitor& monitor) const override {
    return ruby::tracing_on(target, request, monitor);
  }
  TracingStatus tracing_off(Target& target, Monitor& monitor) const override {
    return ruby::tracing_off(target, monitor);
  }
  std::optional<TracingLoad> tracing_load(const Target& target) const override {
    return ruby::tracing_load(target);
  }
  Intrusion tracing_intrusion() const override { return Intrusion::kInPlace; }
  std::string_view tracing_in_brief() const override {
    return "of allocation sites; only `tracing on` can tell whether Ractors or GC.auto_compact "
           "rule it out";
  }

  std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                           Monitor& monitor) const override {
    return ruby::sample_usage(target, symbols_file, monitor);
  }

  std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                         Recording& recording, Monitor& monitor) const override {
    return ruby::open_sampler(target, options, recording, monitor);
  }

  std::unique_ptr<Profiler> open_counter(Target& target, const ProfileOptions& options,
                                         Recording& recording, Monitor& monitor) const override {
    return open_exact_profiler(target, options, recording, monitor);
  }

  std::unique_ptr<CallTimer> open_timer(Target& target, const std::string& method,
                                        Monitor& monitor) const override {
    return open_call_timer(target, method, monitor);
  }

  void check_allocators(const Target& target, const std::string& symbols_file) const override {
    std::vector<std::string> notes;
    native::find_native_functions(target, Modules(target, symbols_file), notes);
  }
  Allocations track_allocations(Target& target, const TrackOptions& options,
                                const std::function<void()>& on_start,
                                Monitor& monitor) const override {
    return ruby::track_allocations(target, options, on_start, monitor);
  }

  Duration trim_malloc(Target& target, const native::TrimCall& trim,
                       Monitor& monitor) const override {
    return ruby::trim_malloc(target, trim, monitor);
  }

  Read open_collector(const Target& target) const override {
    return [gauges = std::make_shared<CollectorGauges>(target)](Vitals& vitals) {
      vitals[Gauge::kCollections] = as_figure(gauges->collections());
      if (const auto time = gauges->time()) vitals[Gauge::kCollectorTime] = in_milliseconds(*time);
      vitals[Gauge::kHeap] = as_figure(gauges->heap_bytes());
    };
  }
};

}  // namespace

const Runtime& runtime() {
  static const Ruby instance;
  return instance;
}

}  // namespace biopsy::ruby
