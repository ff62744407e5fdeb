#pragma once

#include <functional>

#include "crystal/gc/tables.h"

namespace biopsy::crystal::gc {

// What was read makes no sense, as when the runtime is caught in the middle of a change.
class Inconsistent : public Error {
 public:
  explicit Inconsistent(const std::string& what)
      : Error(what, "If the process is running, it may have been in mid-change: try again.") {}
};

Inconsistent damaged_tables(Address where);

// All of `struct hblkhdr`, in a build that marks in parallel and so has a byte for each granule.
struct MarkedHeader {
  BlockHeader header;
  Address map;
  uint64_t marked_objects;
  std::array<uint8_t, kPageBytes / kGranuleBytes + 1> marks;

  // False in a build that keeps its marks in another way.
  bool has_mark_bytes() const;
};

// Visits the blocks, the free ones too, in address order. It checks nothing of a header, and
// `marks` are zeros where they cannot be read.
using VisitBlock = std::function<void(Address start, Address header_at, const MarkedHeader&)>;
void for_each_header(const Memory& memory, const Tables& tables, const VisitBlock& visit);

}  // namespace biopsy::crystal::gc
