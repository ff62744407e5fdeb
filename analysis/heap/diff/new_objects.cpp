#include "heap/diff/new_objects.h"

#include <algorithm>
#include <unordered_map>

namespace biopsy {
namespace {

struct TypeBalance {
  int64_t reachable = 0;
  int64_t all = 0;
};

// Settles what generations can, and leaves the rest to net counts.
class Matcher {
 public:
  Matcher(const DiffSide& before, const DiffSide& after)
      : before_(before),
        after_(after),
        with_type_(!before.is_partial() && !after.is_partial()),
        result_{FlatArray<Verdict>(after.graph.object_count())},
        matched_(before.graph.object_count()) {}

  NewObjects run(bool use_generations) && {
    for (NodeId node = 0; node < after_.graph.object_count(); ++node) {
      if (is_older_than_partial_dump(node)) continue;
      if (use_generations && after_.is_traced(node)) {
        match_in_place(node);
      } else {
        untraced_.push_back(node);
      }
    }
    match_moved();
    count_net_growth();
    return std::move(result_);
  }

 private:
  struct Vanished {
    std::vector<NodeId> objects;
    bool is_ambiguous = false;
  };

  bool is_older_than_partial_dump(NodeId node) const {
    return before_.is_partial() &&
           (!after_.is_traced(node) || after_.graph.generation(node) < before_.oldest_generation());
  }

  // Garbage does not come back, so it must not offset growth. That needs both dumps' roots.
  bool was_reachable(NodeId old) const {
    return after_.graph.roots_are_inferred() || before_.is_reachable(old);
  }

  // A slot is freed only by a collection, which starts a generation, so its next tenant differs.
  void match_in_place(NodeId node) {
    if (!before_.has_generations() || after_.graph.generation(node) > before_.newest_generation()) {
      result_.verdicts[node] = Verdict::kNew;
      return;
    }
    const NodeId twin = before_.find(after_.graph.address(node));
    if (twin != kNoNode && before_.birth(twin, with_type_) == after_.birth(node, with_type_)) {
      matched_[twin] = true;
    } else {
      displaced_.push_back(node);
    }
  }

  // An object that is not where it was may be any of the same birth that left its own address.
  void match_moved() {
    if (displaced_.empty()) return;
    std::unordered_map<Birth, Vanished, Birth::Hash> vanished;
    for (NodeId old = 0; old < before_.graph.object_count(); ++old) {
      if (!matched_[old] && before_.is_traced(old) && was_reachable(old)) {
        vanished[before_.birth(old, with_type_)].objects.push_back(old);
      }
    }
    std::stable_partition(displaced_.begin(), displaced_.end(),
                          [&](NodeId node) { return after_.is_reachable(node); });
    for (const NodeId node : displaced_) {
      Vanished& like = vanished[after_.birth(node, with_type_)];
      // Only the generation in which the earlier dump was taken has objects from both sides of it.
      const bool may_be_new = after_.graph.generation(node) == before_.newest_generation();
      if (!like.objects.empty()) {
        matched_[like.objects.back()] = true;
        like.objects.pop_back();
        like.is_ambiguous = true;
        if (may_be_new) ++result_.doubtful;
      } else if (may_be_new) {
        result_.verdicts[node] = like.is_ambiguous ? Verdict::kNetNew : Verdict::kNew;
      } else {
        ++result_.contradictions;
        untraced_.push_back(node);
      }
    }
  }

  // Traced objects that vanished count too: moving can cost an object its trace.
  void count_net_growth() {
    const auto add = [&](uint32_t type, bool reachable, int change) {
      if (type >= balances_.size()) balances_.resize(type + 1);
      balances_[type].all += change;
      if (reachable) balances_[type].reachable += change;
    };
    for (const NodeId node : untraced_) add(after_.type(node), after_.is_reachable(node), 1);
    for (NodeId old = 0; old < before_.graph.object_count(); ++old) {
      if (!matched_[old]) add(before_.type(old), was_reachable(old), -1);
    }
    std::erase_if(untraced_, [&](NodeId node) {
      const TypeBalance& balance = balances_[after_.type(node)];
      return (after_.is_reachable(node) ? balance.reachable : balance.all) <= 0;
    });
    if (!untraced_.empty()) choose_stand_ins();
  }

  bool is_in_old_slot(NodeId node) const {
    const NodeId twin = before_.find(after_.graph.address(node));
    return twin != kNoNode && before_.type(twin) == after_.type(node) && was_reachable(twin);
  }

  // Picks as many of a type as it grew by: from groups that grew, and at new addresses first.
  void choose_stand_ins() {
    std::unordered_map<uint64_t, int64_t> growth;
    std::vector<int64_t*> growth_of(untraced_.size());
    for (size_t i = 0; i < untraced_.size(); ++i) {
      growth_of[i] = &growth[after_.group(untraced_[i])];
      if (after_.is_reachable(untraced_[i])) ++*growth_of[i];
    }
    for (NodeId old = 0; old < before_.graph.object_count(); ++old) {
      if (matched_[old] || balances_[before_.type(old)].reachable <= 0) continue;
      if (was_reachable(old)) --growth[before_.group(old)];
    }
    for (const bool reachable : {true, false}) {
      for (const bool new_slots_only : {true, false}) {
        for (size_t i = 0; i < untraced_.size(); ++i) {
          const NodeId node = untraced_[i];
          TypeBalance& left = balances_[after_.type(node)];
          if (after_.is_reachable(node) != reachable) continue;
          if (reachable ? left.reachable <= 0 || *growth_of[i] <= 0 : left.all <= 0) continue;
          if (result_.verdicts[node] != Verdict::kOld) continue;
          if (new_slots_only && is_in_old_slot(node)) continue;
          result_.verdicts[node] = Verdict::kNetNew;
          --left.all;
          --left.reachable;
          --*growth_of[i];
        }
      }
    }
  }

  const DiffSide& before_;
  const DiffSide& after_;
  bool with_type_;
  NewObjects result_;
  FlatArray<bool> matched_;
  std::vector<NodeId> displaced_;
  std::vector<NodeId> untraced_;
  std::vector<TypeBalance> balances_;
};

}  // namespace

NewObjects find_new_objects(const DiffSide& before, const DiffSide& after, bool use_generations) {
  return Matcher(before, after).run(use_generations);
}

}  // namespace biopsy
