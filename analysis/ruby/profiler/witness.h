#pragma once

#include <map>
#include <string>
#include <vector>

#include "target/memory/memory.h"

namespace biopsy::ruby {

// The bytes from which something was worked out. While they are the same, so is the result.
class Witness {
 public:
  // One system call.
  bool still_holds(const Memory& memory) const;

 private:
  friend class WitnessedMemory;

  struct Extent {
    Address start;
    uint32_t size = 0;
  };

  std::vector<Extent> extents_;  // in address order
  std::string bytes_;            // theirs, end to end
};

// Notes all that is read through it.
class WitnessedMemory : public Memory {
 public:
  explicit WitnessedMemory(const Memory& source) : source_(source) {}

  size_t read_some(Address address, std::span<std::byte> into) const override;

  Witness witness() const;

 private:
  const Memory& source_;
  mutable std::map<Address, std::string> reads_;
};

}  // namespace biopsy::ruby
