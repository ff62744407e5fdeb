#include <fmt/core.h>

#include "crystal/crystal.h"
#include "crystal/fibers/fiber_sample.h"
#include "crystal/fibers/never_wakes.h"
#include "crystal/fibers/snapshot_builder.h"
#include "crystal/requests/http_server.h"
#include "crystal/symbols/symbolizer.h"
#include "runtime/crash.h"

namespace biopsy::crystal {
namespace {

void add_notes(const FiberSample& sample, const Module& executable, FiberSnapshot& snapshot) {
  std::vector<std::string>& notes = snapshot.notes;
  if (sample.broken_link) {
    notes.push_back(fmt::format("The list of fibers is damaged after {}, so some may be missing.",
                                to_string(sample.broken_link)));
  }
  if (!sample.scheduling.has_every_queue) {
    notes.emplace_back("Not every run queue could be read, so a waiting fiber may be runnable.");
  }
  if (auto note = note_on_names(executable, snapshot.standard_library)) {
    notes.push_back(std::move(*note));
  }
}

Stack crashed_stack(const Target& target, const Modules& modules, const FiberSample& sample,
                    const Death& death) {
  Address bottom(UINT64_MAX);
  for (const SampledFiber& fiber : sample.fibers) {
    if (fiber.thread != nullptr && fiber.thread->id == death.thread.id) bottom = fiber.stack_bottom;
  }
  Symbolizer symbolizer(modules, *modules.executable());
  const auto frames_at = [&](Address instruction) { return symbolizer.frames_at(instruction); };
  return stack_at_death(target, modules, death, frames_at, bottom);
}

}  // namespace

FiberSnapshot read_fibers(Target& target, const FiberOptions& options, Monitor& monitor) {
  const Modules modules(target, target.recent_mappings(), options.symbols_file);
  const Layout layout = require_layout(target, modules);
  const FiberSample sample = sample_fibers(target, layout, monitor);
  FiberSnapshot snapshot = build_snapshot(target, modules, layout, sample, monitor);
  snapshot.source = target.name();
  snapshot.pause = sample.pause;
  add_notes(sample, *modules.executable(), snapshot);
  if (const Death* death = death_of(target)) {
    add_crash(target, crashed_stack(target, modules, sample, *death), snapshot);
  }
  if (options.requests != RequestDetail::kNone) {
    snapshot.serving = read_http_server(target, sample, snapshot, options.requests);
  }
  if (options.wants_locals) {
    snapshot.notes.emplace_back(
        "Crystal's locals are a debugger's job: use `fibers select ID` there, on a --debug build.");
  }
  if (options.reachability) mark_never_waking(target, modules, layout, sample, snapshot, monitor);
  return snapshot;
}

}  // namespace biopsy::crystal
