#include "fibers/selection.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"

namespace biopsy {
namespace {

bool is_called(const Fiber& fiber, const std::string& id_or_name) {
  return fiber.name == id_or_name || parse_address(id_or_name) == fiber.id;
}

bool matches(const std::string& name, const std::string& pattern) {
  return name.find(pattern) != std::string::npos || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

bool FiberSelection::includes(const Fiber& fiber) const {
  return (!stuck_only || fiber.stuck != Fiber::Stuck::kNo) && (!one || is_called(fiber, *one)) &&
         (!name_pattern || (fiber.name && matches(*fiber.name, *name_pattern)));
}

void FiberSelection::trim_stacks(FiberSnapshot& snapshot) const {
  const auto trim = [&](auto& levels) {
    levels.erase(levels.begin(),
                 levels.begin() + std::min<uint64_t>(skipped_frames, levels.size()));
    if (most_frames && *most_frames < levels.size()) levels.resize(*most_frames);
  };
  for (Stack& stack : snapshot.stacks) {
    trim(stack.frames);
    trim(stack.values);
  }
}

const Fiber& find_fiber(const FiberSnapshot& snapshot, const std::string& id_or_name) {
  const auto is_it = [&](const Fiber& fiber) { return is_called(fiber, id_or_name); };
  const auto count = std::count_if(snapshot.fibers.begin(), snapshot.fibers.end(), is_it);
  if (count == 1) return *std::find_if(snapshot.fibers.begin(), snapshot.fibers.end(), is_it);
  throw Error(count == 0 ? fmt::format("{} has no fiber \"{}\".", snapshot.source, id_or_name)
                         : fmt::format("{} fibers are named \"{}\".", count, id_or_name),
              "Give a fiber's id, from `fibers --json`, or a name that only it has.");
}

}  // namespace biopsy
