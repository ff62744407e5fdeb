#include "crystal/tracing/extras.h"

#include <fmt/core.h>

#include "base/text.h"
#include "crystal/crystal.h"
#include "crystal/gc/counters.h"

namespace biopsy::crystal {

Address find_mark_state(const Target& target, const Modules& modules) {
  const auto counters = gc::find_counters(target, modules);
  return counters ? counters->mark_state() : Address();
}

TraceRelay::LastLines spawn_site_lines(Target& target, Duration& pause, Monitor& monitor) {
  TraceRelay::LastLines lines;
  try {
    Monitor uncancellable;
    const FiberSnapshot snapshot = read_fibers(target, {.reachability = false}, uncancellable);
    pause += snapshot.pause;
    for (const Fiber& fiber : snapshot.fibers) {
      const Frame* site = snapshot.spawn_site_of(fiber);
      if (fiber.name || site == nullptr || site->file.empty()) continue;
      lines.emplace_back("biopsy.fiber",
                         fmt::format("fiber={:#x} spawned_at={}:{}", fiber.id.value(), site->line,
                                     printable(site->file)));
    }
  } catch (const Error& error) {
    monitor.warn(fmt::format("the trace has no spawn sites: {}", error.what()));
  }
  return lines;
}

}  // namespace biopsy::crystal
