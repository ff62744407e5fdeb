#include "crystal/gc/blocks.h"

#include <fmt/core.h>

#include "target/sampled_memory.h"

namespace biopsy::crystal::gc {
namespace {

Error damaged(Address where) {
  return Error(fmt::format("the collector's tables make no sense at {}.", to_string(where)),
               "If the process is running, they may have been in mid-change: try again.");
}

Tables require_tables(const Memory& memory, const Modules& modules) {
  if (const auto tables = find_tables(memory, modules)) return *tables;
  throw Error("no Boehm collector of a known layout was found.",
              "Build the program with libgc 8, and without -Dgc_none.");
}

}  // namespace

Blocks::Blocks(const Memory& memory, const Modules& modules, Monitor& monitor)
    : tables_(require_tables(memory, modules)) {
  const CachedMemory cached(memory);
  read_headers(cached, monitor);
  number_pages();
  for (uint8_t kind = 0; kind < kBuiltInKinds; ++kind) {
    for (uint64_t granules = 1; granules < kFreeListsOfAKind; ++granules) {
      const auto first = cached.read<Address>(tables_.free_lists[kind] + granules * kWordBytes);
      follow_free_list(cached, first, kind, granules * kGranuleBytes);
    }
  }
}

void Blocks::read_headers(const Memory& memory, Monitor& monitor) {
  constexpr uint64_t kLargestObject = uint64_t{1} << 40;
  uint64_t last_key = 0;
  for (Address at = tables_.lowest_index; at; monitor.check()) {
    const auto index = memory.read<PageIndex>(at);
    if (index.links.key <= last_key) throw damaged(at);
    last_key = index.links.key;
    pages_[last_key].assign(kPagesOfAnIndex, kNone);
    for (size_t page = 0; page < kPagesOfAnIndex; ++page) {
      if (!index.starts_block(page)) continue;
      const auto header = memory.read<BlockHeader>(index.headers[page]);
      if (header.is_free()) continue;
      const Address start = index.address_of(page);
      if (!header.describes(start) || header.object_bytes > kLargestObject || start < span_.end) {
        throw damaged(index.headers[page]);
      }
      blocks_.push_back({start, header.object_bytes, header.kind, header.descriptor != 0, {}});
      span_ = {blocks_.front().start, blocks_.back().end()};
    }
    at = index.links.higher;
  }
}

void Blocks::number_pages() {
  for (uint32_t number = 0; number < blocks_.size(); ++number) {
    const Block& block = blocks_[number];
    for (Address at = block.start; at < block.end(); at = at + kPageBytes) {
      const uint64_t page = at.value() / kPageBytes;
      const auto index = pages_.find(page / kPagesOfAnIndex);
      if (index == pages_.end()) throw damaged(block.start);
      index->second[page % kPagesOfAnIndex] = number;
    }
  }
}

void Blocks::follow_free_list(const Memory& memory, Address first, uint8_t kind,
                              uint64_t object_bytes) {
  for (Address at = first; at; at = memory.read<Address>(at)) {
    if (object_at(at) != at) throw damaged(at);  // a loop too, since what was passed is free
    Block& block = blocks_[block_at(at)];
    if (block.kind != kind || block.object_bytes != object_bytes) throw damaged(at);
    block.is_free[(at - block.start) / object_bytes] = true;
  }
}

}  // namespace biopsy::crystal::gc
