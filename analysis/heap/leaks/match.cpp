#include "heap/leaks/match.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>

#include "heap/graph/hash.h"

namespace biopsy {
namespace {

// What two holdings must share besides their type and name, strongest first. Objects move and
// slots are reused, so an address only chooses among those that are alike anyway.
enum class Likeness : uint8_t { kContentAndAddress, kSize, kContent, kNothing };

// A dump that Ruby wrote by itself has none.
bool has_names(const HeapDigest& digest) {
  return std::ranges::any_of(digest.holdings, [](const Holding& holding) {
    return !holding.via.empty() && holding.via != kClassEdge;
  });
}

class Matcher {
 public:
  Matcher(const HeapDigest& earlier, const HeapDigest& later)
      : earlier_(earlier),
        later_(later),
        are_named_alike_(has_names(earlier) == has_names(later)),
        matches_(later.holdings.size(), kNoMatch),
        taken_(earlier.holdings.size()) {}

  std::vector<uint32_t> run() && {
    const auto before = owned_holdings(earlier_);
    const auto after = owned_holdings(later_);
    pair_siblings(before.back(), after.back(), false);
    for (uint32_t i = 0; i < earlier_.holdings.size(); ++i) {
      anywhere_[key_of(earlier_.holdings[i], Likeness::kContentAndAddress)] = i;
    }
    for (uint32_t i = 0; i < matches_.size(); ++i) {
      if (matches_[i] == kNoMatch) find_under_another_owner(i);
      if (matches_[i] == kNoMatch || after[i].empty()) continue;
      pair_siblings(before[matches_[i]], after[i], !later_.holdings[i].is_collection());
    }
    return std::move(matches_);
  }

 private:
  uint64_t key_of(const Holding& holding, Likeness likeness) const {
    uint64_t key = hash_bytes(holding.type);
    if (are_named_alike_) key = hash_bytes(holding.via, key);
    if (holding.owner == Holding::kNoOwner) key = hash_bytes(holding.label, key);
    if (likeness == Likeness::kNothing) return key;
    if (likeness == Likeness::kContentAndAddress) key += holding.address.value();
    if (likeness == Likeness::kSize) key += holding.held.bytes + (holding.entries << 40);
    return hash_bytes(holding.content, key);
  }

  void find_under_another_owner(uint32_t holding) {
    const auto like =
        anywhere_.find(key_of(later_.holdings[holding], Likeness::kContentAndAddress));
    if (like != anywhere_.end() && !taken_[like->second]) pair(like->second, holding);
  }

  // Fields keep their order. A collection's entries do not, so a doubtful one is left unmatched.
  void pair_siblings(std::span<const uint32_t> before, std::span<const uint32_t> after,
                     bool are_fields) {
    struct Alike {
      std::vector<uint32_t> before, after;
    };
    for (const Likeness likeness :
         {Likeness::kContentAndAddress, Likeness::kSize, Likeness::kContent, Likeness::kNothing}) {
      std::unordered_map<uint64_t, Alike> groups;
      for (const uint32_t i : after) {
        if (matches_[i] == kNoMatch)
          groups[key_of(later_.holdings[i], likeness)].after.push_back(i);
      }
      if (groups.empty()) return;
      for (const uint32_t i : before) {
        if (!taken_[i]) groups[key_of(earlier_.holdings[i], likeness)].before.push_back(i);
      }
      for (const auto& [key, alike] : groups) {
        const size_t count = std::min(alike.before.size(), alike.after.size());
        const bool is_sure =
            alike.before.size() == alike.after.size() && (are_fields || count == 1);
        if (!is_sure && likeness != Likeness::kSize) continue;
        for (size_t i = 0; i < count; ++i) pair(alike.before[i], alike.after[i]);
      }
    }
  }

  void pair(uint32_t before, uint32_t after) {
    matches_[after] = before;
    taken_[before] = true;
  }

  const HeapDigest& earlier_;
  const HeapDigest& later_;
  bool are_named_alike_;
  std::vector<uint32_t> matches_;
  std::vector<bool> taken_;
  std::unordered_map<uint64_t, uint32_t> anywhere_;
};

}  // namespace

std::vector<std::vector<uint32_t>> owned_holdings(const HeapDigest& digest) {
  const std::vector<Holding>& holdings = digest.holdings;
  std::vector<uint32_t> order(holdings.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return holdings[a].position < holdings[b].position;
  });
  std::vector<std::vector<uint32_t>> owned(holdings.size() + 1);
  for (const uint32_t i : order) {
    owned[std::min<size_t>(holdings[i].owner, holdings.size())].push_back(i);
  }
  return owned;
}

void match_holdings(HeapDigest& earlier, HeapDigest& later) {
  later.earlier = Matcher(earlier, later).run();
  earlier.sizes.reserve(earlier.holdings.size());
  for (const Holding& each : std::exchange(earlier.holdings, {})) {
    earlier.sizes.push_back(each.size());
  }
}

}  // namespace biopsy
