#pragma once

#include <functional>
#include <memory>

#include "malloc/read_malloc.h"
#include "runtime/runtime.h"

// What a Runtime may be able to do. The target must outlive whatever is opened on it.
namespace biopsy {

class CallTimer;
class Profiler;
class UsageMeter;
class UsageProbe;
struct Allocations;
struct FiberOptions;
struct FiberSnapshot;
struct InspectedValue;
struct InspectOptions;
struct ProfileOptions;
struct Recording;
struct TrackOptions;
struct Usage;
struct Vitals;

struct FiberReader : AbilityTexts {
  static constexpr std::string_view kJob = "list its fibers";
  virtual ~FiberReader() = default;

  virtual FiberSnapshot read_fibers(Target&, const FiberOptions&, Monitor&) const = 0;
};

// For a debugger to show the stack of a parked fiber.
struct FiberSelector : AbilityTexts {
  static constexpr std::string_view kJob = "select its fibers";
  virtual ~FiberSelector() = default;

  virtual Registers saved_registers(const Target&, Address fiber) const = 0;
};

// By reads alone, with no stop. `what` is an address, or a name as `heap leaks` gives it.
struct ValueInspector : AbilityTexts {
  static constexpr std::string_view kJob = "print its objects";
  virtual ~ValueInspector() = default;

  virtual InspectedValue inspect(const Target&, const std::string& what, const InspectOptions&,
                                 Monitor&) const = 0;
};

struct AllocationTracker : AbilityTexts {
  static constexpr std::string_view kJob = "hook its allocations";
  virtual ~AllocationTracker() = default;

  // Throws what the first step of tracking would, which only reads.
  virtual void check_allocators(const Target&, const std::string& symbols_file) const = 0;
  virtual Allocations track_allocations(Target&, const TrackOptions&,
                                        const std::function<void()>& on_start, Monitor&) const = 0;
};

// Calls into malloc in the target itself, at a moment when the calling thread is outside it.
struct MallocTrimmer : AbilityTexts {
  static constexpr std::string_view kJob = "trim its malloc";
  virtual ~MallocTrimmer() = default;

  // Gives the pause.
  virtual Duration trim_malloc(Target&, const native::TrimCall&, Monitor&) const = 0;
};

// Measures each fiber's CPU time by samples.
struct UsageSampler : AbilityTexts {
  static constexpr std::string_view kJob = "sample its fibers";
  virtual ~UsageSampler() = default;

  virtual std::unique_ptr<UsageProbe> sample_usage(Target&, const std::string& symbols_file,
                                                   Monitor&) const = 0;
};

// The same from the scheduler's own events.
struct SchedulerEvents : AbilityTexts {
  static constexpr std::string_view kJob = "read a trace";
  virtual ~SchedulerEvents() = default;

  // Null for a build that has none.
  virtual std::unique_ptr<UsageProbe> tap_events(Target&, Monitor&) const = 0;
  virtual Usage read_trace(const std::string& path, UsageMeter&, Monitor&) const = 0;
};

struct CollectorReader : AbilityTexts {
  static constexpr std::string_view kJob = "read its collector's figures";
  virtual ~CollectorReader() = default;

  // It fills in the figures, with no stop.
  using Read = std::function<void(Vitals&)>;
  virtual Read open_collector(const Target&) const = 0;
};

struct StackProfiler : AbilityTexts {
  static constexpr std::string_view kJob = "sample its stacks";
  virtual ~StackProfiler() = default;

  virtual std::unique_ptr<Profiler> open_sampler(Target&, const ProfileOptions&, Recording&,
                                                 Monitor&) const = 0;
};

struct CallCounter : AbilityTexts {
  static constexpr std::string_view kJob = "count its calls";
  virtual ~CallCounter() = default;

  virtual std::unique_ptr<Profiler> open_counter(Target&, const ProfileOptions&, Recording&,
                                                 Monitor&) const = 0;
};

struct MethodTimer : AbilityTexts {
  static constexpr std::string_view kJob = "time its calls";
  static constexpr std::string_view kInstead =
      "Leave out --time. `biopsy profile --focus METHOD` samples where its time goes.";
  virtual ~MethodTimer() = default;

  virtual std::unique_ptr<CallTimer> open_timer(Target&, const std::string& method,
                                                Monitor&) const = 0;
};

}  // namespace biopsy
