#include "heap/diff/diff.h"

#include <algorithm>
#include <exception>
#include <set>
#include <unordered_map>

#include "base/worker.h"
#include "heap/diff/landmarks.h"
#include "heap/diff/new_objects.h"

namespace biopsy {
namespace {

// A few objects change type, as when a class gets its name late.
constexpr uint64_t kMostContradictions = 100;

void prepare(std::vector<DiffSide>& sides, Monitor& monitor) {
  std::exception_ptr failure;
  run_together([&] { sides[1].prepare(monitor); },
               [&] {
                 try {
                   Monitor silent;
                   sides[0].prepare(silent);
                 } catch (...) {
                   failure = std::current_exception();
                 }
               });
  if (failure) std::rethrow_exception(failure);
  if (sides.size() > 2) sides[2].prepare(monitor);
  if (std::ranges::all_of(sides, &DiffSide::has_variables)) return;
  for (DiffSide& side : sides) side.forget_variables();
}

class Differ {
 public:
  Differ(std::span<const HeapGraph* const> graphs, Monitor& monitor) : monitor_(monitor) {
    sides_.reserve(graphs.size());
    for (const HeapGraph* graph : graphs) sides_.emplace_back(*graph, names_);
    prepare(sides_, monitor);
  }

  HeapDiff run(Movement movement) && {
    movement_ = movement;
    diff_.knows_garbage = !sides_.back().graph.roots_are_inferred();
    diff_.counted.resize(sides_[1].graph.object_count());
    for (size_t i = 1; i < sides_.size(); ++i) judge_pair(sides_[i - 1], sides_[i]);
    if (movement == Movement::kNeverMoves && !caveats_.contains(DiffCaveat::kDifferentProcesses)) {
      count_by_slot();
    } else {
      count_by_birth();
    }
    conclude();
    return std::move(diff_);
  }

 private:
  // A like object in the same slot is taken for the same one. Garbage does not come back, so what
  // is live where garbage was is new.
  void count_by_slot() {
    const DiffSide& middle = sides_[1];
    verdicts_.grow_to(middle.graph.object_count());
    for (NodeId node = 0; node < verdicts_.size(); ++node) {
      if (node % (1 << 16) == 0) monitor_.check();
      if (middle.graph.bytes(node) == 0) continue;  // a stack or the globals
      const NodeId old = sides_[0].find_like(middle, node);
      if (old != kNoNode && (sides_[0].is_reachable(old) || !middle.is_reachable(node))) continue;
      const NodeId latest = sides_.back().find_like(middle, node);
      if (sides_.size() == 2 || (latest != kNoNode && middle.is_reachable(node))) {
        count(node, latest, false);
      }
    }
    diff_.method = DiffMethod::kSlots;
  }

  void count_by_birth() {
    std::vector<NewObjects> found = find_all();
    if (caveats_.contains(DiffCaveat::kContradictoryTraces)) {
      use_generations_ = false;
      found = find_all();
    }
    verdicts_ = std::move(found[0].verdicts);
    if (sides_.size() > 2) {
      count_survivors(found[1].verdicts);
    } else {
      for (NodeId node = 0; node < verdicts_.size(); ++node) {
        if (verdicts_[node] != Verdict::kOld) count(node, node, false);
      }
    }
  }

  void judge_pair(const DiffSide& earlier, const DiffSide& later) {
    const bool both_traced = earlier.has_generations() && later.has_generations();
    const Landmarks landmarks(earlier.graph, movement_);
    if (landmarks.are_of_another_process(Landmarks(later.graph, movement_))) {
      caveats_.insert(DiffCaveat::kDifferentProcesses);
      use_generations_ = false;
    } else if (both_traced && later.newest_generation() < earlier.newest_generation()) {
      caveats_.insert(DiffCaveat::kWrongOrder);
      use_generations_ = false;
    } else if (later.reachable_count() < earlier.reachable_count() && !later.is_partial() &&
               later.newest_generation() <= earlier.newest_generation()) {
      caveats_.insert(DiffCaveat::kShrank);
    }
    if (earlier.is_partial() || later.is_partial()) {
      caveats_.insert(DiffCaveat::kPartialDump);
      with_type_ = false;
    }
  }

  // What is new since the first dump, in each later one.
  std::vector<NewObjects> find_all() {
    std::vector<NewObjects> found;
    for (size_t i = 1; i < sides_.size(); ++i) {
      monitor_.check();
      found.push_back(find_new_objects(sides_[0], sides_[i], use_generations_));
      if (found.back().doubtful > 0) caveats_.insert(DiffCaveat::kMovedOrReplaced);
      if (found.back().contradictions > kMostContradictions) {
        caveats_.insert(DiffCaveat::kContradictoryTraces);
      }
    }
    return found;
  }

  bool has_birth(const DiffSide& side, NodeId node) const {
    return use_generations_ && side.is_traced(node);
  }

  // Pairs each new object with one that is new in the last dump, by ever weaker likeness.
  void count_survivors(const FlatArray<Verdict>& last_verdicts) {
    const DiffSide& middle = sides_[1];
    const DiffSide& last = sides_[2];
    std::vector<bool> taken(last_verdicts.size());
    for (NodeId node = 0; node < verdicts_.size(); ++node) {
      if (verdicts_[node] == Verdict::kOld) continue;
      const NodeId twin = last.find(middle.graph.address(node));
      if (twin != kNoNode && has_birth(middle, node) &&
          middle.birth(node, with_type_) == last.birth(twin, with_type_)) {
        taken[twin] = true;
        count(node, twin, false);
      } else if (middle.is_reachable(node)) {
        unpaired_.push_back(node);
      }
    }
    for (NodeId node = 0; node < last_verdicts.size() && !unpaired_.empty(); ++node) {
      if (last_verdicts[node] == Verdict::kOld || taken[node]) continue;
      if (!has_birth(last, node) || last.graph.generation(node) <= middle.newest_generation()) {
        candidates_.push_back(node);
      }
    }
    pair_up(true, [&](const DiffSide& side, NodeId node) { return side.birth(node, with_type_); });
    std::erase_if(candidates_, [&](NodeId node) { return has_birth(last, node); });
    pair_up(false, [](const DiffSide& side, NodeId node) {
      const uint64_t group = side.group(node);
      return Birth{side.type(node), static_cast<uint32_t>(group >> 32),
                   static_cast<uint32_t>(group)};
    });
    pair_up(false, [](const DiffSide& side, NodeId node) { return Birth{side.type(node)}; });
  }

  void pair_up(bool by_birth, const auto& likeness) {
    monitor_.check();
    const DiffSide& middle = sides_[1];
    std::unordered_map<Birth, std::vector<NodeId>, Birth::Hash> offers;
    // Garbage goes in first, so that it is paired last.
    std::stable_partition(candidates_.begin(), candidates_.end(),
                          [&](NodeId node) { return !sides_[2].is_reachable(node); });
    for (const NodeId node : candidates_) offers[likeness(sides_[2], node)].push_back(node);
    std::erase_if(unpaired_, [&](NodeId node) {
      if (by_birth && !has_birth(middle, node)) return false;
      const auto like = offers.find(likeness(middle, node));
      if (like == offers.end() || like->second.empty()) return false;
      const bool is_sure = by_birth && middle.graph.generation(node) < middle.newest_generation();
      if (by_birth && !is_sure) caveats_.insert(DiffCaveat::kMovedOrReplaced);
      count(node, like->second.back(), !is_sure);
      like->second.pop_back();
      return true;
    });
    candidates_.clear();
    for (const auto& [key, left] : offers) {
      candidates_.insert(candidates_.end(), left.begin(), left.end());
    }
  }

  // `latest` is the same object in the last dump.
  void count(NodeId node, NodeId latest, bool is_guess) {
    const DiffSide& side = sides_[1];
    if (node == side.graph.tracer()) return;
    const auto [entry, is_new] = group_numbers_.try_emplace(side.group(node), diff_.groups.size());
    if (is_new) {
      diff_.groups.push_back({side.graph.type_name(node), names_.lines[side.line(node)],
                              side.line(node) == 0 ? side.holder(node) : ""});
    }
    DiffGroup& group = diff_.groups[entry->second];
    const Tally one{1, side.graph.bytes(node)};
    group.tally += one;
    if (!sides_.back().is_reachable(latest)) group.unreachable += one;
    if (is_guess || verdicts_[node] == Verdict::kNetNew) group.is_net = true;
    diff_.counted[node] = true;
  }

  void conclude() {
    std::sort(diff_.groups.begin(), diff_.groups.end(), [](const DiffGroup& a, const DiffGroup& b) {
      return std::tie(b.tally.bytes, b.tally.objects, a.type, a.site, a.holder) <
             std::tie(a.tally.bytes, a.tally.objects, b.type, b.site, b.holder);
    });
    bool is_mixed = caveats_.contains(DiffCaveat::kMovedOrReplaced);
    bool is_partly_traced = !sides_[0].has_generations();
    for (const DiffGroup& group : diff_.groups) {
      diff_.total += group.tally;
      diff_.unreachable += group.unreachable;
      if (group.is_net && (group.site.file.empty() || !is_mixed)) is_partly_traced = true;
    }
    if (diff_.method == DiffMethod::kSlots) {
      caveats_.insert(DiffCaveat::kReusedSlots);
    } else if (movement_ == Movement::kNeverMoves) {
      use_generations_ = false;
    } else if (!sides_[1].has_generations() || !sides_.back().has_generations()) {
      caveats_.insert(DiffCaveat::kUntraced);
      use_generations_ = false;
    } else if (is_partly_traced && use_generations_) {
      caveats_.insert(DiffCaveat::kPartlyTraced);
      is_mixed = true;
    }
    if (!diff_.knows_garbage) caveats_.insert(DiffCaveat::kNoRoots);
    if (is_mixed) diff_.method = DiffMethod::kMixed;
    if (!use_generations_) diff_.method = DiffMethod::kNet;
    diff_.caveats.assign(caveats_.begin(), caveats_.end());
  }

  Monitor& monitor_;
  SharedNames names_;
  std::vector<DiffSide> sides_;
  std::set<DiffCaveat> caveats_;
  Movement movement_ = Movement::kMayMove;
  bool use_generations_ = true;
  bool with_type_ = true;
  FlatArray<Verdict> verdicts_;
  std::vector<NodeId> unpaired_;    // in the second dump
  std::vector<NodeId> candidates_;  // in the third
  std::unordered_map<uint64_t, size_t> group_numbers_;
  HeapDiff diff_;
};

}  // namespace

HeapDiff diff_heaps(std::span<const HeapGraph* const> graphs, Monitor& monitor, Movement movement) {
  return Differ(graphs, monitor).run(movement);
}

}  // namespace biopsy
