#include "crystal/allocations/track.h"

#include <algorithm>

#include "base/text.h"
#include "crystal/allocations/allocators.h"
#include "crystal/gc/still_heap.h"
#include "crystal/heap/identities.h"
#include "crystal/heap/scan.h"
#include "crystal/symbols/profile_frames.h"
#include "malloc/tracking/track_native.h"
#include "malloc/tracking/tracking_run.h"

namespace biopsy::crystal {
namespace {

// Once inlined, "GC.malloc" is only "malloc", so its place tells.
bool only_passes_on(const Frame& frame) {
  return is_allocator_wrapper(frame.function) ||
         (frame.origin == Frame::Origin::kStandardLibrary &&
          (frame.file.ends_with("/gc/boehm.cr") || frame.file.ends_with("/gc.cr")));
}

// The hooks stay in until the heap's instant is fixed: an address that was handed out again before
// then would pass for the sampled object.
void find_survivors(Target& target, native::TrackingRun& run, Allocations& result,
                    Monitor& monitor) {
  std::optional<gc::StillHeap> still;
  run.unhook_after([&] { result.pause += still.emplace(target, monitor).pause(); });

  const Catalog catalog(still->memory(), still->modules(), {}, monitor);
  const Classes classes(catalog);
  const Cells cells = scan_heap(still->memory(), still->blocks(), *still->modules().executable(),
                                classes, {.labels = false}, monitor);
  const Identities identities(cells, classes, find_holds(*still, catalog, cells, monitor), monitor);
  run.totals().count_live([&](Address object) {
    // The pages of a dead object may have become the middle of another.
    const Link link = cells.link_to(object);
    return link.target != kNoCell && !link.is_interior && identities.is_reachable(link.target);
  });
}

// The pages that the collector maps are for objects, which the other commands count.
bool is_collectors_heap(const AllocationHooks::Sample& sample, Symbolizer& symbolizer) {
  if (!sample.call.is_of_mappings() || sample.stack->instructions.empty()) return false;
  const Frame& caller = symbolizer.frames_at(sample.stack->instructions.front()).back();
  return caller.function.starts_with("GC_") || base_name(caller.file).starts_with("libgc.");
}

}  // namespace

Allocations track_allocations(Target& target, const TrackOptions& options,
                              const std::function<void()>& on_start, Monitor& monitor) {
  const Modules modules(target, options.symbols_file);
  // Opens the files now, in case the target is gone by the end.
  Symbolizer symbolizer(modules, *modules.executable());
  Allocations result{.standard_library = symbolizer.standard_library()};
  ProfileFrames profile_frames(result.profile, symbolizer, [](Address, std::vector<Frame>& frames) {
    frames.back().function = native::demangle_cpp(frames.back().function);
  });
  const auto frames_of = [&](const Backtrace& stack, bool /*has_callers*/) {
    std::vector<FrameId> frames = profile_frames.of(stack.instructions, stack.error.empty());
    frames.erase(frames.begin(), std::ranges::find_if_not(frames, [&](FrameId id) {
                   return only_passes_on(result.profile.frame(id));
                 }));
    return frames;
  };
  if (options.native) {
    const auto callers = [&](const AllocationHooks::Sample& sample) {
      return is_collectors_heap(sample, symbolizer) ? std::nullopt : std::optional(kEmptyStack);
    };
    native::track_native(target, modules, options, {.callers = callers, .frames = frames_of},
                         on_start, result, monitor);
  } else {
    native::TrackingRun run(target, modules, {find_allocators(target, modules), options.every}, {},
                            result, monitor);
    on_start();
    run.record(options.duration, [&] { find_survivors(target, run, result, monitor); });
    run.totals().add_to(result.profile, frames_of);
  }
  if (auto note = note_on_names(*modules.executable(), symbolizer.standard_library())) {
    result.notes.push_back(std::move(*note));
  }
  return result;
}

}  // namespace biopsy::crystal
