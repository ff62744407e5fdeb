#pragma once

#include "runtime/runtime_build.h"
#include "target/target.h"

namespace biopsy {

class CallTimer;
class Heap;
class HeapGraph;
class HeapListing;
class Modules;
struct Allocations;
struct TrackOptions;
struct HeapColumns;
struct HeapOrigin;
struct FiberOptions;
struct FiberSnapshot;
struct DumpOptions;
struct DumpResult;
struct TracingSwitch;
struct ProfileOptions;
struct Recording;
struct Vitals;
class Profiler;
class Sink;
class UsageProbe;

struct TakenHeap {
  std::shared_ptr<Heap> heap;
  Duration pause{};
};

using UseListing = std::function<void(HeapListing&, const HeapOrigin&)>;

// Fills in the collector's figures, with no stop. The target must outlive it.
using ReadCollector = std::function<void(Vitals&)>;

// What biopsy can do with one language's processes. A null job is one that it cannot do.
struct Runtime {
  std::string_view name;
  bool (*recognizes)(const Target&);
  RuntimeBuild (*identify)(const Target&);
  // It has one of these two: a live process writes the dump, or any target's memory is read.
  DumpResult (*dump_heap)(Target&, const DumpOptions&, Sink&, Monitor&);
  TakenHeap (*read_heap)(Target&, const DumpOptions&, const HeapColumns&, Monitor&);
  // With read_heap: the same heap with no graph, from a copy or from what stands still anyway.
  // Returns the pause.
  Duration (*list_heap)(Target&, const DumpOptions&, bool with_strings, const UseListing&,
                        Monitor&) = nullptr;
  // For a heap that does not say so itself: the variable that holds the first object of each path,
  // which takes a copy, and the room between its objects.
  std::vector<std::string> (*name_holders)(Target&, const std::vector<std::vector<Address>>& paths,
                                           Duration& pause, Monitor&) = nullptr;
  uint64_t (*free_slot_bytes)(const HeapGraph&) = nullptr;
  FiberSnapshot (*read_fibers)(Target&, const FiberOptions&, Monitor&);
  Registers (*saved_registers)(const Target&, Address parked_fiber) = nullptr;
  Allocations (*track_allocations)(Target&, const TrackOptions&,
                                   const std::function<void()>& on_start, Monitor&) = nullptr;
  // The first step of that, which only reads.
  std::vector<AllocationHooks::Allocator> (*find_allocators)(const Target&,
                                                             const Modules&) = nullptr;
  const TracingSwitch* tracing = nullptr;
  Intrusion tracing_intrusion = Intrusion::kInPlace;  // that switching it takes
  std::string_view tracing_in_brief;                  // for `doctor`
  // Gives null for a build that has no events.
  std::unique_ptr<UsageProbe> (*tap_events)(Target&, Monitor&) = nullptr;
  std::unique_ptr<UsageProbe> (*sample_usage)(Target&, const std::string& symbols_file,
                                              Monitor&) = nullptr;
  ReadCollector (*open_collector)(const Target&) = nullptr;

  // The target and the recording must outlive the result.
  using OpenProfiler = std::unique_ptr<Profiler> (*)(Target&, const ProfileOptions&, Recording&,
                                                     Monitor&);
  OpenProfiler open_sampler = nullptr;
  OpenProfiler open_exact_profiler = nullptr;
  std::unique_ptr<CallTimer> (*open_call_timer)(Target&, const std::string& method,
                                                Monitor&) = nullptr;
};

// For a process that is none of them, the one gives null and the other throws an Error.
const Runtime* find_runtime(const Target& target);
const Runtime& detect_runtime(const Target& target);

// Each throws an Error if the runtime lacks the job.
void require_tracking(const Runtime& runtime, const Target& target);
const TracingSwitch& tracing_of(const Runtime& runtime, const Target& target);
std::unique_ptr<UsageProbe> open_usage_sampler(const Runtime& runtime, Target& target,
                                               const std::string& symbols_file, Monitor& monitor);

// For a null job, such as "read its heap".
Error unsupported(const Runtime& runtime, const Target& target, std::string_view job);

}  // namespace biopsy
