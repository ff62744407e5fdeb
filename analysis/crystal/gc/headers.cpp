#include "crystal/gc/headers.h"

namespace biopsy::crystal::gc {

Inconsistent damaged_tables(Address where) {
  return Inconsistent("the collector's tables make no sense at " + to_string(where) + ".");
}

// The mark after the last object's is always set.
bool MarkedHeader::has_mark_bytes() const {
  const uint64_t used = kPageBytes - kPageBytes % header.object_bytes;
  uint8_t all = marks.back();
  for (size_t at = 0; at < kPageBytes / kGranuleBytes; ++at) all |= marks[at];
  return marks[used / kGranuleBytes] == 1 && all == 1;
}

void for_each_header(const Memory& memory, const Tables& tables, const VisitBlock& visit) {
  uint64_t last_key = 0;
  for (Address at = tables.lowest_index; at;) {
    const auto index = memory.try_read<PageIndex>(at);
    if (!index || index->links.key <= last_key) throw damaged_tables(at);
    last_key = index->links.key;
    for (size_t page = 0; page < kPagesOfAnIndex; ++page) {
      if (!index->starts_block(page)) continue;
      MarkedHeader header{};
      const auto bytes = std::as_writable_bytes(std::span(&header, 1));
      if (memory.read_some(index->headers[page], bytes) < sizeof(BlockHeader)) {
        throw damaged_tables(index->headers[page]);
      }
      visit(index->address_of(page), index->headers[page], header);
    }
    at = index->links.higher;
  }
}

}  // namespace biopsy::crystal::gc
