#include "crystal/heap/batches.h"

#include <algorithm>

namespace biopsy::crystal {

void Batch::read(const Memory& memory, const std::vector<gc::Block>& blocks,
                 std::span<Address> room) const {
  std::span<std::byte> rest = std::as_writable_bytes(room);
  gc::Extent run;  // adjoining blocks take one read
  const auto read_run = [&] {
    if (run.bytes() == 0) return;
    memory.read_exactly(run.start, rest.first(run.bytes()));
    rest = rest.subspan(run.bytes());
  };
  for (const Part& part : parts) {
    const Address start = blocks[part.block].start + part.offset;
    if (start != run.end) {
      read_run();
      run.start = start;
    }
    run.end = start + part.bytes;
  }
  read_run();
}

std::vector<Batch> plan_batches(const std::vector<gc::Block>& blocks) {
  std::vector<Batch> batches;
  uint64_t room = 0;
  for (uint32_t number = 0; number < blocks.size(); ++number) {
    const gc::Block& block = blocks[number];
    const uint64_t wanted = block.holds_pointers ? block.object_bytes : 1;
    const uint64_t end = (wanted + gc::kPageBytes - 1) / gc::kPageBytes * gc::kPageBytes;
    for (uint64_t offset = 0; offset < end;) {
      if (room == 0) {
        batches.emplace_back();
        room = Batch::kMostBytes;
      }
      const auto bytes = static_cast<uint32_t>(std::min(end - offset, room));
      batches.back().parts.push_back({number, bytes, offset});
      offset += bytes;
      room -= bytes;
    }
  }
  return batches;
}

}  // namespace biopsy::crystal
