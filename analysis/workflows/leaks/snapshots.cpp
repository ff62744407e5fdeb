#include "workflows/leaks/snapshots.h"

#include "heap/leaks/contents.h"
#include "heap/leaks/fibers.h"
#include "heap/leaks/match.h"
#include "heap/names/object_names.h"

namespace biopsy {

void Snapshots::add(std::shared_ptr<Heap> heap, Duration taken_at, WithSites sites) {
  digests_.push_back(digest_heap(heap->graph(), monitor_, sites));
  digests_.back().taken_at = taken_at;
  if (digests_.size() > 1) match_holdings(digests_.end()[-2], digests_.back());
  origin_ = heap->origin();
  skipped_lines_ += heap->skipped_lines();
  newest_ = std::move(heap);
}

void Snapshots::drop_last_but_one() {
  const auto dropped = digests_.end() - 2;
  for (uint32_t& place : digests_.back().earlier) {
    if (place != kNoMatch) place = dropped->earlier[place];
  }
  digests_.erase(dropped);
}

std::vector<LeakSuspect> Snapshots::suspects(Spacing spacing) const {
  std::vector<LeakSuspect> found = find_leaks(digests_, spacing, monitor_);
  std::vector<std::vector<NodeId>> paths;
  for (LeakSuspect& suspect : found) {
    if (newest_) extend_to_root(suspect, *newest_, monitor_);
    if (origin_.collector.names_roots) name_after_root(suspect);
    std::vector<NodeId>& path = paths.emplace_back();
    for (const Holding& step : suspect.path) {
      if (!step.is_root()) path.push_back(step.node);
    }
  }
  if (newest_ && !origin_.collector.names_roots) {
    const std::vector<std::string> names = name_paths(*newest_, std::move(paths), monitor_);
    for (size_t i = 0; i < found.size(); ++i) found[i].name = names[i];
  }
  // A new fiber is told by its address.
  if (!origin_.collector.moves_objects) {
    gather_leaked_fibers(found, digests_.front(), digests_.back());
  }
  for (LeakSuspect& suspect : found) {
    if (newest_) describe_contents(newest_->graph(), suspect);
  }
  merge_namesakes(found);
  return found;
}

LeakHunt Snapshots::judge(Spacing spacing) const {
  LeakHunt hunt{.suspects = suspects(spacing),
                .records_sites = origin_.collector.records_sites,
                .skipped_lines = skipped_lines_};
  for (const HeapDigest& digest : digests_) hunt.reachable.push_back(digest.reachable);
  return hunt;
}

}  // namespace biopsy
