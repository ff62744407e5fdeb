#include "crystal/gc/blocks.h"

#include <algorithm>

#include "crystal/gc/headers.h"
#include "crystal/gc/thread_lists.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal::gc {

// The slots of a block that the last collection did not mark.
struct Blocks::Unmarked {
  uint32_t block;
  decltype(Block::is_free) slots;
};

Blocks::Blocks(const Memory& memory, const Modules& modules, Monitor& monitor,
               const std::vector<Thread>& threads)
    : tables_(require_tables(memory, modules)),
      counters_(CounterPlaces(memory, modules, tables_).read(memory)) {
  const CachedMemory cached(memory);
  const std::vector<Unmarked> unswept = read_headers(cached, monitor);
  number_pages();
  for (uint8_t kind = 0; kind < kBuiltInKinds; ++kind) {
    for (uint64_t granules = 1; granules < kFreeListsOfAKind; ++granules) {
      const auto first = cached.read<Address>(tables_.free_lists[kind] + granules * kWordBytes);
      const Address misfit = follow_free_list(cached, first, kind, granules * kGranuleBytes);
      if (misfit) throw damaged_tables(misfit);
    }
  }
  // A thread that is ending has its slots on both kinds of list for a moment, so a misfit is fine.
  for (const Address first : find_thread_lists(memory, *this, threads)) {
    follow_free_list(cached, first, block_of(first)->kind, block_of(first)->object_bytes);
  }
  for (const Unmarked& each : unswept) blocks_[each.block].is_free |= each.slots;
  for (const Block& block : blocks_) {
    totals_.object_bytes += (block.slots() - block.is_free.count()) * block.object_bytes;
  }
}

// The collector sweeps a block only when it needs room. Until then nothing new is put into a slot
// that it left unmarked, so those are garbage, or were free already.
std::vector<Blocks::Unmarked> Blocks::read_headers(const Memory& memory, Monitor& monitor) {
  std::vector<Unmarked> unswept;
  bool has_moved_on = counters_.bytes_since_gc == 0U;
  bool marks_hold = counters_.collections && counters_.is_marking == false;
  for_each_header(memory, tables_, [&](Address start, Address at, const MarkedHeader& marked) {
    const BlockHeader& header = marked.header;
    if (blocks_.size() % kPagesOfAnIndex == 0) monitor.check();
    if (header.object_bytes > kLargestObject) throw damaged_tables(at);
    (header.is_unmapped() ? totals_.unmapped_bytes : totals_.heap_bytes) += header.block_bytes();
    if (header.is_free()) {
      if (!header.is_unmapped()) totals_.free_bytes += header.block_bytes();
      return;
    }
    if (!header.describes(start) || start < span_.end) throw damaged_tables(at);
    if (header.object_bytes > kPagesOfAnIndex * kPageBytes &&
        !memory.try_read<char>(start + header.object_bytes - 1)) {
      throw damaged_tables(at);
    }
    blocks_.push_back({start, header.object_bytes, header.kind, header.descriptor != 0, {}});
    span_ = {blocks_.front().start, blocks_.back().end()};

    if (!marks_hold) return;
    if (header.last_swept > *counters_.collections) marks_hold = false;
    if (header.last_swept == static_cast<uint16_t>(*counters_.collections)) {
      has_moved_on = true;
    } else if (header.kind <= kNormal && header.object_bytes <= kLargestSmallObject &&
               marked.has_mark_bytes()) {
      Unmarked& unmarked = unswept.emplace_back(Unmarked{uint32_t(blocks_.size() - 1), {}});
      for (uint64_t slot = 0, slots = blocks_.back().slots(); slot < slots; ++slot) {
        if (marked.marks[slot * header.object_bytes / kGranuleBytes] == 0) unmarked.slots.set(slot);
      }
      if (unmarked.slots.none()) unswept.pop_back();
    }
  });
  // Just after marking, what has a finalizer is yet to be marked.
  totals_.counts_old_garbage = !marks_hold || !has_moved_on;
  if (totals_.counts_old_garbage) unswept.clear();
  return unswept;
}

void Blocks::number_pages() {
  for (uint32_t number = 0; number < blocks_.size(); ++number) {
    const Block& block = blocks_[number];
    for (Address at = block.start; at < block.end(); at = at + kPageBytes) {
      const uint64_t page = at.value() / kPageBytes;
      const auto index = pages_.try_emplace(page / kPagesOfAnIndex, kPagesOfAnIndex, kNone).first;
      index->second[page % kPagesOfAnIndex] = number;
    }
  }
  for (const auto& [key, pages] : pages_) shortcuts_[key % kShortcuts] = {key, pages.data()};
}

Address Blocks::follow_free_list(const Memory& memory, Address first, uint8_t kind,
                                 uint64_t object_bytes) {
  for (Address at = first; at; at = memory.read<Address>(at)) {
    if (object_at(at) != at) return at;  // a loop too, since what was passed is free
    Block& block = blocks_[block_at(at)];
    if (block.kind != kind || block.object_bytes != object_bytes) return at;
    block.is_free[(at - block.start) / object_bytes] = true;
  }
  return {};
}

}  // namespace biopsy::crystal::gc
