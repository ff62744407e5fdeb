#pragma once

#include <vector>

#include "heap/leaks/digest.h"

namespace biopsy {

inline constexpr uint32_t kNoMatch = UINT32_MAX;

// For each holding, those that it owns, in the order of its references. One more list at the end
// has those without an owner.
std::vector<std::vector<uint32_t>> owned_holdings(const HeapDigest& digest);

// Tells each holding of `later` which one played its part in `earlier`. Only the sizes of those are
// kept, since a hunt may have many snapshots.
void match_holdings(HeapDigest& earlier, HeapDigest& later);

}  // namespace biopsy
