#include "heap/dominators/join_notes.h"

#include <algorithm>
#include <array>

namespace biopsy {

JoinNotes::JoinNotes(BitSet joins, std::span<const NodeId> roots)
    : is_join_(std::move(joins)), notes_(is_join_.count()), joins_(notes_.size() + 1) {
  for (const NodeId root : roots) notes_[is_join_.rank(root)].last_source = kRoot;
}

[[gnu::flatten]] void JoinNotes::add(std::span<const Arrival> arrivals) {
  std::array<Note*, 128> notes{};
  while (!arrivals.empty()) {
    const size_t count = std::min(arrivals.size(), notes.size());
    for (size_t i = 0; i < count; ++i) {
      notes[i] = &notes_[is_join_.rank(arrivals[i].target)];
      __builtin_prefetch(notes[i]);
    }
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(&joins_[notes[i]->join]);
    for (size_t i = 0; i < count; ++i) {
      move_to(arrivals[i]);
      arrivals[i].number != 0 ? add_join(arrivals[i], *notes[i]) : add_edge(arrivals[i], *notes[i]);
    }
    arrivals = arrivals.subspan(count);
  }
}

void JoinNotes::finish(SearchTree& tree) && {
  joins_.shrink_to(join_count_);
  back_edges_.sources.seal();
  back_edges_.targets.shrink_to(back_edges_.targets.size());
  tree.joins = std::move(joins_);
  tree.back_edges = std::move(back_edges_);
}

void JoinNotes::move_to(const Arrival& arrival) {
  while (path_.back().number > arrival.fork) path_.pop_back();
  for (const uint32_t number : {arrival.fork, arrival.source}) {
    if (path_.back().number < number) path_.push_back({number, path_.back().join});
  }
}

void JoinNotes::add_join(const Arrival& arrival, Note& note) {
  const bool is_root = note.last_source == kRoot;
  if (is_root) settled_.push_back(arrival.target);
  note = {join_count_, 0, static_cast<uint32_t>(path_.size() - 1)};
  joins_[join_count_] = {arrival.number, path_.back().join, is_root ? 0 : arrival.source, 0};
  path_.push_back({arrival.number, join_count_++});
}

void JoinNotes::add_edge(const Arrival& arrival, Note& note) {
  const uint32_t source = path_.back().join;
  SearchTree::Join& target = joins_[note.join];
  if (target.semi == 0) return;
  if (source > note.join) {
    if (std::exchange(note.last_source, source) == source) return;
    back_edges_.sources.push_back(source);
    back_edges_.targets.push_back(note.join);
    ++target.back_edges;
  }
  // A path through this edge leaves the target's ancestors at the last one that the source shares.
  const auto is_above = [&](const Step& step) { return step.number < target.number; };
  if (note.semi_depth < path_.size() && path_[note.semi_depth].number == target.semi) return;
  const auto fork = std::ranges::partition_point(path_, is_above) - 1;
  target.semi = fork->number;
  note.semi_depth = fork - path_.begin();
  if (target.semi == 0) settled_.push_back(arrival.target);
}

}  // namespace biopsy
