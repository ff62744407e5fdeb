#pragma once

#include <map>
#include <vector>

#include "crystal/types/image.h"

// What machine code tells of classes.
namespace biopsy::crystal {

// Code that allocates a fixed size and stores a constant in the first four bytes. Most such places
// make an object, but the buffer of `[5, 6]` looks the same.
struct Site {
  uint64_t call = 0;
  uint32_t type_id = 0;
  uint32_t bytes = 0;
  bool pointer_free = false;
  bool optimized = false;  // the allocator's wrapper was inlined, so constructors may be too

  // What becomes of the block. Only a few sites of each id are followed so far.
  bool returned = false;
  std::vector<uint64_t> given_to;  // functions that take it first, even by way of a global
};

std::vector<Site> find_sites(const Image& image);

// One test of an object's id: the function that the object is first given to, for each id.
using Dispatch = std::map<uint32_t, uint64_t>;

std::vector<Dispatch> find_dispatches(const Image& image);

}  // namespace biopsy::crystal
