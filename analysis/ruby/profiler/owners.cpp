#include "ruby/profiler/owners.h"

#include <fmt/core.h>

#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby {

OwnerId Owners::of(const WatchedThread& thread, const FiberIdentity& fiber) {
  const CachedMemory memory(memory_);
  const Objects objects(memory, roots_.layout);
  const Names names(objects, roots_.vm, roots_.symbols);
  Backtraces backtraces(objects, names, ruby_);
  const auto unnamed = [&](Address id, Address proc) {
    const std::string label = options_.tells_fibers_apart ? to_string(id) : "unnamed";
    const std::optional<Frame> site = backtraces.site_of(proc);
    return site ? fmt::format("{} at {}:{}", label, site->file, site->line) : label;
  };

  Owner owner{.process = options_.process};
  try {
    owner.thread = objects.string(thread.name);
    if (owner.thread.empty()) {
      owner.thread =
          thread.is_main
              ? "main"
              : unnamed(thread.object, objects.pointer(thread.address, roots_.layout.thread_proc));
    }
  } catch (const UnreadableMemory&) {
    owner.thread = "unnamed";  // it has just ended
  }
  owner.fiber = fiber.is_root ? owner.thread : unnamed(fiber.id, fiber.proc);
  return profile_.intern_owner(owner);
}

}  // namespace biopsy::ruby
