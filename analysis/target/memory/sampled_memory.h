#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>

#include "target/memory/memory.h"

namespace biopsy {

// One stretch of a target's memory as it was when copied, in bytes that must outlive this. Nothing
// else is readable through it.
class MemoryView : public Memory {
 public:
  MemoryView() = default;
  MemoryView(Address start, std::span<const std::byte> bytes) : start_(start), bytes_(bytes) {}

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

// The same, with bytes of its own.
class CopiedMemory : public Memory {
 public:
  CopiedMemory() = default;

  // Copies up to the first unreadable byte.
  CopiedMemory(const Memory& source, Address start, size_t length);

  CopiedMemory(Address start, std::string bytes) : start_(start), bytes_(std::move(bytes)) {}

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
  CachedMemory(const CachedMemory&) = delete;

  size_t read_some(Address address, std::span<std::byte> into) const override;

  // Reads every page so far again, all at once and into the memory that it already has.
  void refresh();

  void clear() {
    pages_.clear();
    last_ = nullptr;
  }

 private:
  static constexpr uint64_t kPageBytes = 4096;

  struct Page {
    size_t size = 0;
    std::array<std::byte, kPageBytes> bytes;
  };

  const Page& page_at(Address start) const;

  const Memory& source_;
  mutable std::unordered_map<Address, Page> pages_;
  mutable const std::pair<const Address, Page>* last_ = nullptr;
};

}  // namespace biopsy
