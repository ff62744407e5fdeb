#include "runtime/runtime.h"

#include <fmt/core.h>

#include "crystal/crystal_runtime.h"
#include "commands/watch/collectors.h"
#include "crystal/crystal.h"
#include "crystal/profiler/sampler.h"
#include "crystal/cpu_time/sample_usage.h"
#include "crystal/tracing/switch.h"
#include "crystal/allocations/allocators.h"
#include "crystal/allocations/track.h"
#include "fibers/cpu_time/probe.h"
#include "ruby/heap/free_slots.h"
#include "ruby/call_counter/call_timer.h"
#include "ruby/call_counter/profiler.h"
#include "ruby/fibers/read_fibers.h"
#include "ruby/heap/dump_heap.h"
#include "ruby/vm/interpreter.h"
#include "ruby/heap/objspace.h"
#include "ruby/heap/name_holders.h"
#include "ruby/profiler/sampler.h"
#include "ruby/cpu_time/sample_usage.h"
#include "ruby/tracing/switch.h"

namespace biopsy {
namespace {

const Runtime kRuntimes[] = {
    {
        .name = "Ruby",
        .recognizes = ruby::recognizes,
        .identify = ruby::identify,
        .dump_heap = ruby::dump_heap,
        .name_holders = ruby::name_holders,
        .free_slot_bytes = ruby::free_slot_bytes,
        .read_fibers = ruby::read_fibers,
        .tracing = &ruby::kTracing,
        .tracing_in_brief = "of allocation sites; only `tracing on` can tell whether Ractors or "
                            "GC.auto_compact rule it out",
        .sample_usage = ruby::sample_usage,
        .open_collector = open_ruby_collector,
        .open_sampler = ruby::open_sampler,
        .open_exact_profiler = ruby::open_exact_profiler,
        .open_call_timer = ruby::open_call_timer,
    },
    {
        .name = "Crystal",
        .recognizes = crystal::recognizes,
        .identify = crystal::identify,
        .read_heap = read_crystal_heap,
        .list_heap = list_crystal_heap,
        .read_fibers = crystal::read_fibers,
        .saved_registers = crystal::saved_registers,
        .track_allocations = crystal::track_allocations,
        .find_allocators = crystal::find_allocators,
        .tracing = &crystal::kTracing,
        .tracing_intrusion = Intrusion::kPipe,
        .tracing_in_brief = "of the scheduler and the collector",
        .tap_events = crystal::tap_events,
        .sample_usage = crystal::sample_usage,
        .open_collector = open_crystal_collector,
        .open_sampler = crystal::open_sampler,
    },
};

}  // namespace

const Runtime* find_runtime(const Target& target) {
  for (const Runtime& runtime : kRuntimes) {
    if (runtime.recognizes(target)) return &runtime;
  }
  return nullptr;
}

const Runtime& detect_runtime(const Target& target) {
  if (const Runtime* runtime = find_runtime(target)) return *runtime;
  const std::vector<Mapping> mappings = target.mappings();
  const Mapping* executable = find_mapping(mappings, target.entry_point());
  throw Error(fmt::format("{} is neither Ruby nor Crystal: it runs {}.", target.name(),
                          executable != nullptr ? executable->path : "an unknown program"),
              "If that only starts the service, use the pid of its child (pgrep -P PID).");
}

void require_tracking(const Runtime& runtime, const Target& target) {
  if (runtime.track_allocations != nullptr) return;
  throw Error(unsupported(runtime, target, "hook its allocations").what(),
              "Use `tracing on`, and later `heap generations all`, to see what allocates.");
}

const TracingSwitch& tracing_of(const Runtime& runtime, const Target& target) {
  if (runtime.tracing == nullptr) throw unsupported(runtime, target, "switch its tracing");
  return *runtime.tracing;
}

std::unique_ptr<UsageProbe> open_usage_sampler(const Runtime& runtime, Target& target,
                                               const std::string& symbols_file, Monitor& monitor) {
  if (runtime.sample_usage == nullptr) throw unsupported(runtime, target, "sample its fibers");
  return runtime.sample_usage(target, symbols_file, monitor);
}

Error unsupported(const Runtime& runtime, const Target& target, std::string_view job) {
  return Error(fmt::format("{} runs {}, and biopsy cannot {}.", target.name(), runtime.name, job),
               "See `biopsy help` for what each command works on.");
}

}  // namespace biopsy
