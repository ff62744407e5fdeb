#pragma once

#include <unordered_map>

#include "crystal/types/catalog.h"
#include "crystal/types/image.h"

namespace biopsy::crystal {

// All that one executable tells of its classes, apart from their fields.
struct Survey {
  std::unordered_map<uint32_t, TypeFacts> types;
  std::unordered_multimap<uint32_t, uint64_t> allocations;  // the calls of the allocator, by id
  bool complete = false;
};

Survey survey(const Image& image, Monitor& monitor);

}  // namespace biopsy::crystal
