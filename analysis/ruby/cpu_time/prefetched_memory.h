#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "target/memory/memory.h"

namespace biopsy::ruby {

// For following much the same pointers again and again in a process that runs. What the last few
// rounds needed is read in one system call, and only the rest on demand.
class PrefetchedMemory : public Memory {
 public:
  explicit PrefetchedMemory(const Memory& source) : source_(source) {}
  PrefetchedMemory(const PrefetchedMemory&) = delete;

  // Nothing that is read from here on is older than this call.
  void start_round();

  size_t read_some(Address address, std::span<std::byte> into) const override;

 private:
  static constexpr uint64_t kLineBytes = 512;

  struct Line {
    size_t size = 0;
    uint64_t last_round = 0;
    std::array<std::byte, kLineBytes> bytes;
  };

  const Memory& source_;
  uint64_t round_ = 0;
  mutable std::unordered_map<Address, Line> lines_;
  std::vector<Piece> pieces_;
};

}  // namespace biopsy::ruby
