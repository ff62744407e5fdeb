#include "heap/leaks/leaks.h"

#include <algorithm>
#include <map>
#include <utility>

#include "heap/graph/vocabulary.h"
#include "heap/leaks/match.h"
#include "heap/queries/root_path.h"

namespace biopsy {
namespace {

// A holder that gains entries has to gain one of these.
constexpr int64_t kLeastEntries = 20;
constexpr int64_t kLeastBytes = 32 << 10;
// One whose entries only get larger has to gain both, since a cache's size wanders too.
constexpr int64_t kLeastSpreadBytes = 64 << 10;
constexpr int64_t kLeastSpreadPercent = 10;

constexpr int64_t kNotableBytes = 8 << 10;
constexpr uint64_t kCrowd = 16;  // entries, above which one is not told from the next
constexpr size_t kMostSuspectsInCrowd = 8;

struct History {
  Series entries, objects, bytes;
  bool was_always_there = true;
  bool was_replaced = false;  // by another object, or moved

  void subtract(const History& part) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      objects[i] -= part.objects[i];
      bytes[i] -= part.bytes[i];
    }
  }

  bool varies() const { return std::ranges::max(bytes) - std::ranges::min(bytes) >= kNotableBytes; }
};

struct Found {
  uint32_t holding = 0;
  History own;  // without what is accounted for further down
};

// Works from the leaves up, so that a holder answers only for growth that nothing under it does.
class Judge {
 public:
  Judge(std::span<const HeapDigest> digests, Spacing spacing, Monitor& monitor)
      : holdings_(digests.back().holdings),
        pace_(digests, spacing),
        owned_(owned_holdings(digests.back())),
        found_(holdings_.size()) {
    const Series zeros(digests.size());
    histories_.assign(holdings_.size(), {zeros, zeros, zeros});
    std::vector<uint32_t> places(holdings_.size());
    for (uint32_t i = 0; i < places.size(); ++i) places[i] = i;
    for (size_t at = digests.size(); at-- > 0;) {
      monitor.check();
      for (size_t i = 0; i < places.size(); ++i) {
        History& history = histories_[i];
        history.was_always_there = places[i] != kNoMatch;
        if (places[i] == kNoMatch) continue;
        const Holding::Size then =
            at + 1 == digests.size() ? holdings_[i].size() : digests[at].sizes[places[i]];
        history.was_replaced = history.was_replaced || then.address != holdings_[i].address;
        history.entries[at] = static_cast<int64_t>(then.entries);
        history.objects[at] = static_cast<int64_t>(then.held.objects);
        history.bytes[at] = static_cast<int64_t>(then.held.bytes);
        if (at > 0) places[i] = digests[at].earlier[places[i]];
      }
    }
  }

  std::vector<Found> run() && {
    for (auto i = static_cast<uint32_t>(holdings_.size()); i-- > 0;) judge(i);
    std::vector<Found> all;
    for (const uint32_t top : owned_.back()) take_found(top, all);
    return all;
  }

 private:
  void take_found(uint32_t holding, std::vector<Found>& into) {
    for (Found& found : std::exchange(found_[holding], {})) into.push_back(std::move(found));
  }

  bool is_one_of_a_crowd(const Holding& owner, uint32_t entry) const {
    return owner.is_collection() && owner.entries > kCrowd &&
           holdings_[entry].held.bytes < 4 * owner.held.bytes / owner.entries;
  }

  void judge(uint32_t index) {
    const Holding& holding = holdings_[index];
    History own = histories_[index];
    // A stack's entries are its words that look like pointers, and a few more come by chance.
    const bool gains_bytes = gain(own.bytes) >= kLeastBytes &&
                             (holding.kind != ObjectKind::kInternal || pace_.is_steady(own.bytes));
    // A string's entries are its bytes, and one passing string is often longer than the last.
    const bool is_passing = holding.kind == ObjectKind::kString && own.was_replaced;
    const bool gains_entries = !is_passing && pace_.is_steady_in_entries(own.entries) &&
                               (gain(own.entries) >= kLeastEntries || gains_bytes);
    std::vector<Found> in_crowd;
    for (const uint32_t child : owned_[index]) {
      if (is_one_of_a_crowd(holding, child)) {
        take_found(child, in_crowd);
        continue;
      }
      // A part that was cleared must not count again here: two caches that fill one after the
      // other would add up to steady growth.
      const History& part = histories_[child];
      const bool was_cleared =
          !gains_entries && part.varies() && (part.was_always_there || !holding.is_collection());
      if (was_cleared || !found_[child].empty()) own.subtract(part);
      take_found(child, found_[index]);
    }
    const bool is_in_crowd = !gains_entries && explains(in_crowd, own);
    if (is_in_crowd && in_crowd.size() <= kMostSuspectsInCrowd) {
      found_[index].insert(found_[index].end(), in_crowd.begin(), in_crowd.end());
    } else if (gains_entries || is_in_crowd || swells(holding, own)) {
      found_[index].push_back({index, std::move(own)});
    }
  }

  // In a cache that churns, some slots hold ever larger entries by chance. The whole does not grow.
  bool explains(const std::vector<Found>& entries, const History& whole) const {
    int64_t sum = 0;
    for (const Found& entry : entries) sum += gain(entry.own.bytes);
    return pace_.is_steady(whole.bytes) && sum <= 2 * gain(whole.bytes) &&
           gain(whole.bytes) <= 2 * sum;
  }

  bool swells(const Holding& holding, const History& own) const {
    if (holding.type == kNamespaceType) return false;  // its classes answer for their own size
    // A cache that has filled is larger, but its entries are not.
    const auto entry_size = [&](size_t at) {
      return own.bytes[at] / std::max<int64_t>(own.entries[at], 1);
    };
    if (holding.is_collection() &&
        entry_size(own.bytes.size() - 1) * 100 < entry_size(0) * (100 + kLeastSpreadPercent)) {
      return false;
    }
    return pace_.is_steady(own.bytes) && gain(own.bytes) >= kLeastSpreadBytes &&
           gain(own.bytes) * 100 >= own.bytes.front() * kLeastSpreadPercent;
  }

  const std::vector<Holding>& holdings_;
  Pace pace_;
  std::vector<std::vector<uint32_t>> owned_;
  std::vector<History> histories_;
  std::vector<std::vector<Found>> found_;  // at and under each holding
};

uint64_t not_negative(int64_t number) {
  return static_cast<uint64_t>(std::max<int64_t>(number, 0));
}

void add_up_sites(std::vector<LeakSuspect::Site>& sites) {
  std::map<SourceLine, Tally> sums;
  for (const LeakSuspect::Site& site : sites) sums[site.line] += site.tally;
  sites.clear();
  for (const auto& [line, tally] : sums) sites.push_back({line, tally});
  std::stable_sort(sites.begin(), sites.end(),
                   [](const auto& a, const auto& b) { return a.tally.bytes > b.tally.bytes; });
}

void rank(std::vector<LeakSuspect>& suspects) {
  std::stable_sort(suspects.begin(), suspects.end(),
                   [](const auto& a, const auto& b) { return a.growth.bytes > b.growth.bytes; });
}

}  // namespace

std::vector<LeakSuspect> find_leaks(std::span<const HeapDigest> digests, Spacing spacing,
                                    Monitor& monitor) {
  const HeapDigest& last = digests.back();
  std::vector<LeakSuspect> suspects;
  std::vector<size_t> suspect_above(last.holdings.size(), SIZE_MAX);
  for (const auto& [holding, own] : Judge(digests, spacing, monitor).run()) {
    suspect_above[holding] = suspects.size();
    LeakSuspect& suspect = suspects.emplace_back();
    suspect.growth = {not_negative(gain(own.objects)), not_negative(gain(own.bytes))};
    suspect.growth_entries = not_negative(gain(own.entries));
    for (const int64_t bytes : own.bytes) suspect.sizes.push_back(not_negative(bytes));
    for (uint32_t i = holding; i != Holding::kNoOwner; i = last.holdings[i].owner) {
      suspect.path.push_back(last.holdings[i]);
    }
    suspect.type = suspect.path.front().content;
  }
  for (size_t i = 0; i < last.holdings.size(); ++i) {
    const uint32_t owner = last.holdings[i].owner;
    if (suspect_above[i] == SIZE_MAX && owner != Holding::kNoOwner) {
      suspect_above[i] = suspect_above[owner];
    }
  }
  for (const HeapDigest::Site& site : last.sites) {
    if (suspect_above[site.holding] == SIZE_MAX) continue;
    suspects[suspect_above[site.holding]].sites.push_back({last.lines[site.line], site.tally});
  }
  for (LeakSuspect& suspect : suspects) add_up_sites(suspect.sites);
  rank(suspects);
  return suspects;
}

void extend_to_root(LeakSuspect& suspect, Heap& heap, Monitor& monitor) {
  if (suspect.path.back().is_root()) return;
  const HeapGraph& graph = heap.graph();
  const RootPath rest = find_root_path(heap, suspect.path.back().node, monitor);
  if (rest.root == nullptr) return;
  for (const NodeId node : std::span(rest.objects).subspan(1)) {
    suspect.path.push_back({.node = node,
                            .address = graph.address(node),
                            .kind = graph.kind(node),
                            .type = graph.type_name(node),
                            .label = graph.label(node)});
  }
  suspect.path.push_back(
      {.conservative = rest.root->conservative, .type = "ROOT", .label = rest.root->name});
}

void name_after_root(LeakSuspect& suspect) {
  const std::vector<Holding>& path = suspect.path;
  if (!path.back().is_root() || path.back().conservative) return;
  std::string name = path.back().label;
  for (size_t i = path.size() - 1; i-- > 1;) {
    if (path[i - 1].via.empty()) return;
    name += "." + path[i - 1].via;
  }
  suspect.name = std::move(name);
}

bool LeakSuspect::is_of_finalizers() const {
  return !path.empty() && path.front().is_root() && path.front().label == kFinalizerRoot;
}

void LeakSuspect::absorb(const LeakSuspect& other) {
  native_bytes += other.native_bytes;
  if (other.kind == Kind::kFibers) kind = other.kind;
  growth += other.growth;
  growth_entries += other.growth_entries;
  for (size_t i = 0; i < std::min(sizes.size(), other.sizes.size()); ++i)
    sizes[i] += other.sizes[i];
  sites.insert(sites.end(), other.sites.begin(), other.sites.end());
  add_up_sites(sites);
  new_fibers.insert(new_fibers.end(), other.new_fibers.begin(), other.new_fibers.end());
}

void merge_namesakes(std::vector<LeakSuspect>& suspects) {
  std::vector<LeakSuspect> merged;
  std::map<std::string, size_t> places;
  for (LeakSuspect& suspect : suspects) {
    const auto [place, is_new] = places.try_emplace(suspect.name, merged.size());
    if (is_new || suspect.name.empty()) {
      merged.push_back(std::move(suspect));
    } else {
      merged[place->second].absorb(suspect);
    }
  }
  suspects = std::move(merged);
  rank(suspects);
}

}  // namespace biopsy
