#pragma once

#include <string>
#include <unordered_map>

#include "target/memory.h"

namespace biopsy {

// One stretch of a target's memory as it was when copied. Nothing else is readable through it.
class CopiedMemory : public Memory {
 public:
  CopiedMemory() = default;

  // Copies up to the first unreadable byte.
  CopiedMemory(const Memory& source, Address start, size_t length);

  size_t read_some(Address address, std::span<std::byte> into) const override;

  Address start() const { return start_; }
  Address end() const { return start_ + bytes_.size(); }
  std::string_view bytes() const { return bytes_; }

 private:
  Address start_;
  std::string bytes_;
};

// Turns many small reads into one read a page. For memory that does not change meanwhile.
class CachedMemory : public Memory {
 public:
  explicit CachedMemory(const Memory& source) : source_(source) {}

  size_t read_some(Address address, std::span<std::byte> into) const override;

 private:
  const Memory& source_;
  mutable std::unordered_map<Address, CopiedMemory> pages_;
};

}  // namespace biopsy
