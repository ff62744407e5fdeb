#pragma once

#include <vector>

#include "heap/leaks/digest.h"

namespace biopsy {

inline constexpr uint32_t kNoMatch = UINT32_MAX;

// For each holding, those that it owns, in the order of its references. One more list at the end
// has those without an owner.
std::vector<std::vector<uint32_t>> owned_holdings(const HeapDigest& digest);

// For each holding of `later`, the one that played its part in `earlier`, or kNoMatch.
std::vector<uint32_t> match_holdings(const HeapDigest& earlier, const HeapDigest& later);

}  // namespace biopsy
