#pragma once

#include <array>
#include <memory>

#include "target/memory/memory.h"

namespace biopsy {

// A cache of bounded size, for small reads all over a heap that does not change meanwhile.
class RecentPages : public Memory {
 public:
  explicit RecentPages(const Memory& source) : source_(source) {}

  size_t read_some(Address address, std::span<std::byte> into) const override;

  void clear();

 private:
  static constexpr uint64_t kPageBytes = 4096;

  struct Page {
    uint64_t number = UINT64_MAX;
    size_t size = 0;
    std::array<std::byte, kPageBytes> bytes;
  };

  const Memory& source_;
  mutable std::array<std::unique_ptr<Page>, 251> pages_;
};

}  // namespace biopsy
