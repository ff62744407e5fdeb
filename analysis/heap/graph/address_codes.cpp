#include "heap/graph/address_codes.h"

#include <algorithm>
#include <atomic>

#include "base/worker.h"
#include "heap/graph/address_index.h"

namespace biopsy {

uint32_t AddressCodes::find_slot(Address address, size_t position) {
  constexpr uint32_t kAttempts = 8;
  constexpr uint32_t kStep = 97;
  const uint64_t zone = address.value() & ~kWordInZone;
  for (uint32_t attempt = 0; attempt < kAttempts && zone % 8 == 0; ++attempt) {
    const uint32_t slot = (zone / kZoneBytes + attempt * kStep) % kZones;
    if (zones_[slot] == 0) zones_[slot] = zone ^ kTaken;
    if (zones_[slot] == (zone ^ kTaken)) return slot;
  }
  strays_.push_back({position, address});
  return 0;
}

std::vector<uint32_t> AddressCodes::resolve(std::span<uint32_t> codes, const AddressIndex& index,
                                            Monitor& monitor) const {
  constexpr size_t kShare = 1 << 16;
  std::vector<std::vector<uint32_t>> missing(codes.size() / kShare + 1);
  std::atomic<size_t> next = 0;
  const auto work = [&](Monitor& watcher) {
    for (size_t share = 0; (share = next++) < missing.size(); watcher.check()) {
      const size_t from = share * kShare;
      resolve_range(codes, from, std::min(from + kShare, codes.size()), index, missing[share]);
    }
  };
  Monitor silent;
  if (missing.size() > 2) {
    run_together([&] { work(monitor); }, [&] { work(silent); });
  } else {
    work(monitor);
  }
  std::vector<uint32_t> all;
  for (const auto& part : missing) all.insert(all.end(), part.begin(), part.end());
  return all;
}

void AddressCodes::resolve_range(std::span<uint32_t> codes, size_t from, size_t to,
                                 const AddressIndex& index, std::vector<uint32_t>& missing) const {
  const Stray* stray = std::ranges::lower_bound(strays_, from, {}, &Stray::position);
  std::array<Address, 1024> addresses;
  while (from < to) {
    const std::span<uint32_t> group = codes.subspan(from, std::min(addresses.size(), to - from));
    for (size_t i = 0; i < group.size(); ++i) {
      addresses[i] =
          Address((zones_[group[i] / kZoneWords] ^ kTaken) + uint64_t{group[i] % kZoneWords} * 8);
    }
    for (; stray != strays_.end() && stray->position < from + group.size(); ++stray) {
      addresses[stray->position - from] = stray->address;
    }
    size_t left = index.find_all(std::span(addresses).first(group.size()), group.data());
    for (size_t i = 0; left > 0; ++i) {
      if (group[i] != kNoNode) continue;
      missing.push_back(from + i);
      --left;
    }
    from += group.size();
  }
}

}  // namespace biopsy
