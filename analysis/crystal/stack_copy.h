#pragma once

#include <memory>
#include <string_view>

#include "target/memory.h"

namespace biopsy::crystal {

// The live part of one stack, in a block that many stacks share.
class StackCopy : public Memory {
 public:
  StackCopy() = default;
  StackCopy(Address start, std::span<const std::byte> bytes) : start_(start), bytes_(bytes) {}

  size_t read_some(Address address, std::span<std::byte> into) const override;

  Address start() const { return start_; }
  Address end() const { return start_ + bytes_.size(); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

 private:
  Address start_;
  std::span<const std::byte> bytes_;
};

// Has the kernel supply the pages of a large new allocation at once, which takes a fraction of the
// time that a fault for each would.
void prefault(void* start, size_t length);

}  // namespace biopsy::crystal
