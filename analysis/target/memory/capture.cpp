#include "target/memory/capture.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace biopsy {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr std::array<std::byte, kPageBytes> kZeros{};

}  // namespace

void append_stretch(std::vector<Capture::Stretch>& stretches, Address start, uint64_t bytes) {
  if (!stretches.empty() && stretches.back().start + stretches.back().bytes == start) {
    stretches.back().bytes += bytes;
  } else {
    stretches.push_back({start, bytes});
  }
}

void Capture::add(std::vector<Stretch> stretches) {
  std::ranges::sort(stretches, {}, &Stretch::start);
  std::vector<Piece> pieces;
  pieces.reserve(stretches.size());
  Address end;
  for (const Stretch& stretch : stretches) {
    const Address start = std::max(stretch.start, end);
    if (stretch.start + stretch.bytes <= start) continue;
    end = stretch.start + stretch.bytes;
    const size_t bytes = end - start;
    if (bytes <= room_.size()) {
      pieces.push_back({start, room_.first(bytes)});
      room_ = room_.subspan(bytes);
    } else {
      more_room_.push_back(std::make_unique_for_overwrite<std::byte[]>(bytes));
      pieces.push_back({start, {more_room_.back().get(), bytes}});
    }
  }
  source_.read_pieces(pieces);
  layers_.push_back(std::move(pieces));
}

std::vector<Capture::Stretch> Capture::fetched() const {
  std::vector<Stretch> stretches;
  for (const auto& [start, bytes] : pages_) append_stretch(stretches, start, bytes.size());
  return stretches;
}

std::span<const std::byte> Capture::held_at(Address address) const {
  const uint64_t offset = address.value() % kPageBytes;
  uint64_t gap = kPageBytes;
  for (const std::vector<Piece>& layer : layers_) {
    const auto after = std::ranges::upper_bound(layer, address, {}, &Piece::address);
    if (after != layer.end()) gap = std::min(gap, after->address - address);
    if (after == layer.begin()) continue;
    const Piece& piece = *std::prev(after);
    if (address - piece.address < piece.into.size()) {
      return piece.into.subspan(address - piece.address);
    }
  }
  auto page = pages_.find(address - offset);
  if (page == pages_.end()) {
    if (is_sealed_) return std::span(kZeros).first(offset + gap < kPageBytes ? gap : 0);
    page = pages_.try_emplace(address - offset, kPageBytes).first;
    page->second.resize(source_.read_some(page->first, page->second));
  }
  return std::span(page->second).subspan(std::min(offset, page->second.size()));
}

size_t Capture::read_some(Address address, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const std::span<const std::byte> held = held_at(address + done);
    if (held.empty()) break;
    const size_t count = std::min(held.size(), into.size() - done);
    std::memcpy(into.data() + done, held.data(), count);
    done += count;
  }
  return done;
}

}  // namespace biopsy
