#include "ruby/profiler/witness.h"

#include <algorithm>
#include <cstring>

namespace biopsy::ruby {

bool Witness::still_holds(const Memory& memory) const {
  // The kernel takes longer to find a piece than to copy this much more.
  constexpr uint64_t kWidestGap = 512;
  std::vector<Extent> runs;
  std::vector<size_t> offsets;  // of each extent in the buffer
  offsets.reserve(extents_.size());
  size_t run_offset = 0;
  for (const Extent& extent : extents_) {
    if (runs.empty() || extent.start > runs.back().start + runs.back().size + kWidestGap) {
      if (!runs.empty()) run_offset += runs.back().size;
      runs.push_back({.start = extent.start});
    }
    Extent& run = runs.back();
    run.size = std::max<uint32_t>(run.size, extent.start - run.start + extent.size);
    offsets.push_back(run_offset + (extent.start - run.start));
  }

  std::vector<std::byte> buffer(runs.empty() ? 0 : run_offset + runs.back().size);
  std::vector<Memory::Piece> pieces;
  pieces.reserve(runs.size());
  std::span<std::byte> rest(buffer);
  for (const Extent& run : runs) {
    pieces.push_back({run.start, rest.first(run.size)});
    rest = rest.subspan(run.size);
  }
  memory.read_pieces(pieces);
  for (size_t index = 0; index < runs.size(); ++index) {
    if (pieces[index].into.size() != runs[index].size) return false;
  }

  const char* expected = bytes_.data();
  for (size_t index = 0; index < extents_.size(); ++index) {
    if (std::memcmp(&buffer[offsets[index]], expected, extents_[index].size) != 0) return false;
    expected += extents_[index].size;
  }
  return true;
}

size_t WitnessedMemory::read_some(Address address, std::span<std::byte> into) const {
  const size_t count = source_.read_some(address, into);
  if (count == 0) return 0;
  std::string& bytes = reads_[address];
  if (count > bytes.size()) bytes.assign(reinterpret_cast<const char*>(into.data()), count);
  return count;
}

Witness WitnessedMemory::witness() const {
  Witness witness;
  for (const auto& [start, bytes] : reads_) {
    witness.extents_.push_back({start, static_cast<uint32_t>(bytes.size())});
    witness.bytes_ += bytes;
  }
  return witness;
}

}  // namespace biopsy::ruby
