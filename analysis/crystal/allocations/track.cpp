#include "crystal/allocations/track.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "crystal/allocations/allocators.h"
#include "crystal/allocations/sample_totals.h"
#include "crystal/gc/still_heap.h"
#include "crystal/heap/identities.h"
#include "crystal/heap/scan.h"
#include "target/live_process.h"
#include "target/ticker.h"

namespace biopsy::crystal {
namespace {

constexpr Duration kDrainInterval = std::chrono::milliseconds(1);

Sampler draining(AllocationHooks& hooks, SampleTotals& totals) {
  return {.interval = kDrainInterval, .tick = [&] {
            hooks.drain(totals);
            return true;
          }};
}

// Keeps the hooks' lease while `work` has this thread.
void drain_during(AllocationHooks& hooks, SampleTotals& totals, const std::function<void()>& work) {
  const Sampler sampler = draining(hooks, totals);
  Ticker ticker(sampler);
  work();
  if (const std::exception_ptr failure = ticker.finish()) std::rethrow_exception(failure);
  hooks.drain(totals);
}

// The hooks stay in until the heap's instant is fixed: an address that was handed out again before
// then would pass for the sampled object.
void find_survivors(Target& target, AllocationHooks& hooks, SampleTotals& totals,
                    Allocations& result, Monitor& monitor) {
  std::optional<gc::StillHeap> still;
  hooks.stop_sampling();
  drain_during(hooks, totals, [&] { still.emplace(target, monitor); });
  hooks.remove();
  result.pause += still->pause();
  if (hooks.lapses() > 0) throw Error("the hooks were inert for a while.");

  const Catalog catalog(still->memory(), still->modules(), {}, monitor);
  const Classes classes(catalog);
  const Cells cells = scan_heap(still->memory(), still->blocks(), *still->modules().executable(),
                                classes, {.labels = false}, monitor);
  const Identities identities(cells, classes, find_holds(*still, catalog, cells, monitor), monitor);
  totals.count_live([&](Address object) {
    // The pages of a dead object may have become the middle of another.
    const Link link = cells.link_to(object);
    return link.target != kNoCell && !link.is_interior && identities.is_reachable(link.target);
  });
}

}  // namespace

Allocations track_allocations(Target& target, const TrackOptions& options,
                              const std::function<void()>& on_start, Monitor& monitor) {
  const Modules modules(target, options.symbols_file);
  // Opens the files now, in case the target is gone by the end.
  Symbolizer symbolizer(modules, *modules.executable());
  const std::unique_ptr<Unwinder> unwinder = make_unwinder(target, modules);
  const std::unique_ptr<AllocationHooks> hooks =
      require_running(target, "allocations can be tracked")
          .hook_allocations({find_allocators(target, modules), options.every}, *unwinder, monitor);
  on_start();

  SampleTotals totals;
  const SampledRun run = target.run_with(draining(*hooks, totals), options.duration, monitor);

  Allocations result{.source = target.name(),
                     .is_sampled = !options.every,
                     .exit_status = target.exit_status(),
                     .standard_library = symbolizer.standard_library()};
  try {
    find_survivors(target, *hooks, totals, result, monitor);
  } catch (const Error& error) {
    monitor.check();  // --timeout ends the command, not just this step
    hooks->drain(totals);
    hooks->remove();
    result.liveness_left_out = run.end == SampledRun::End::kExited && !target.exit_status()
                                   ? "the process has exited."
                                   : error.what();
  }
  totals.add_to(result.profile, symbolizer);
  result.profile.duration = run.elapsed;
  result.samples = totals.samples();
  result.lost_samples = hooks->lost();
  result.pause += hooks->pause();
  if (result.lost_samples > 0) {
    result.notes.push_back(fmt::format("{} could not be kept, so the figures are too low.",
                                       format_count(result.lost_samples, "sample")));
  }
  if (hooks->lapses() > 0) {
    result.notes.emplace_back(
        "biopsy fell behind or was suspended, so some allocations were missed.");
  }
  if (target.has_execed()) {
    result.notes.emplace_back("The program replaced itself with another, which was not recorded.");
  }
  if (auto note = note_on_names(*modules.executable(), symbolizer.standard_library())) {
    result.notes.push_back(std::move(*note));
  }
  return result;
}

}  // namespace biopsy::crystal
