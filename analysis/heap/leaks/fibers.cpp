#include "heap/leaks/fibers.h"

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_set>
#include <utility>

namespace biopsy {
namespace {

// Only a fiber that has not ended has a stack.
bool is_more_stacks(const LeakSuspect& suspect) {
  const Holding& holder = suspect.path.front();
  return holder.is_root() && holder.label == kFiberStacks && suspect.growth_entries > 0;
}

bool is_list_of_fibers(const LeakSuspect& suspect) {
  return suspect.path.front().content == kFiberType && !suspect.path.front().is_collection();
}

}  // namespace

void gather_leaked_fibers(std::vector<LeakSuspect>& suspects, const HeapDigest& first,
                          const HeapDigest& last) {
  const auto stacks = std::ranges::find_if(suspects, is_more_stacks);
  if (stacks == suspects.end()) return;
  std::unordered_set<Address> old;
  for (const SeenFiber& fiber : first.fibers) old.insert(fiber.address);
  for (const SeenFiber& fiber : last.fibers) {
    if (!old.contains(fiber.address)) stacks->new_fibers.push_back(fiber);
  }
  const auto list = std::ranges::find_if(suspects, is_list_of_fibers);
  if (list == suspects.end() || list == stacks) return;
  stacks->growth_entries = 0;  // they are the same fibers
  list->absorb(*stacks);
  suspects.erase(stacks);
}

std::vector<FiberKind> count_kinds(const std::vector<SeenFiber>& fibers) {
  std::vector<FiberKind> kinds;
  std::map<std::pair<SourceLine, std::string>, size_t> places;
  for (const SeenFiber& fiber : fibers) {
    std::string stem = fiber.spawned_at.file.empty() ? fiber.name : "";
    std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
    const auto [place, is_new] = places.try_emplace({fiber.spawned_at, stem}, kinds.size());
    if (is_new) kinds.push_back({fiber});
    ++kinds[place->second].count;
  }
  std::ranges::stable_sort(kinds, std::greater(), &FiberKind::count);
  return kinds;
}

}  // namespace biopsy
