#include "crystal/tracing/replay/unplaced_collections.h"

#include <algorithm>
#include <map>

#include "fibers/cpu_time/add_time.h"

namespace biopsy::crystal {
namespace {

// About the time between two looks, twice over.
constexpr Duration kBriefFiber = std::chrono::milliseconds(2);

// `length` times `part` over `whole`, and never more than `length`.
Duration share_of(Duration length, Duration part, Duration whole) {
  if (part >= whole) return length;
  return Duration(
      static_cast<int64_t>(static_cast<__int128_t>(length.count()) * part.count() / whole.count()));
}

Duration take(FiberUsage& fiber, Duration length) {
  length = std::min(length, fiber.active);
  fiber.active -= length;
  fiber.longest_run = std::min(fiber.longest_run, fiber.active);
  return length;
}

}  // namespace

void UnplacedCollections::add(UsageMeter::Index thread, UsageMeter::Index fiber, Duration length) {
  if (length == Duration()) return;
  add_time(by_thread_[thread], length);
  add_time(by_fiber_[fiber], length);
}

void UnplacedCollections::give_to_collector(Usage& usage) const {
  struct Namesakes {
    Duration owed{};
    Duration active{};
  };
  std::map<std::optional<std::string>, Namesakes> brief;
  Duration all{};
  Duration taken{};
  for (const auto& [row, length] : by_fiber_) {
    const Duration its_own = take(usage.fibers[row], length);
    add_time(all, length);
    add_time(taken, its_own);
    if (its_own < length) add_time(brief[usage.fibers[row].name].owed, length - its_own);
  }

  std::vector<std::pair<FiberUsage*, const Namesakes*>> sharing;
  for (FiberUsage& fiber : usage.fibers) {
    const auto found = brief.find(fiber.name);
    if (found == brief.end() || fiber.active > kBriefFiber) continue;
    found->second.active += fiber.active;
    sharing.emplace_back(&fiber, &found->second);
  }
  for (const auto& [fiber, namesakes] : sharing) {
    add_time(taken, take(*fiber, share_of(fiber->active, namesakes->owed, namesakes->active)));
  }

  for (const auto& [row, length] : by_thread_) {
    ThreadUsage& thread = usage.threads[row];
    const Duration moved = std::min(share_of(length, taken, all), thread.in_fibers);
    thread.in_fibers -= moved;
    add_time(thread.collecting, moved);
  }
}

}  // namespace biopsy::crystal
