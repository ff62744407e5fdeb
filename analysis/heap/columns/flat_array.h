#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

namespace biopsy {

// GCC takes a function that only prefetches for one without effect, and drops the calls to it.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Zeroed memory. A large block grows without being copied, costs nothing until it is touched, and
// goes back to the system when it is freed.
class ZeroedBlock {
 public:
  ZeroedBlock() = default;
  ZeroedBlock(ZeroedBlock&& other) noexcept { *this = std::move(other); }
  ZeroedBlock& operator=(ZeroedBlock&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(bytes_, other.bytes_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~ZeroedBlock();

  void grow(size_t least_bytes);
  void shrink(size_t bytes);
  void* start() const { return start_; }
  size_t bytes() const { return bytes_; }

 private:
  void reallocate(size_t least_bytes);

  void* start_ = nullptr;
  size_t bytes_ = 0;  // that may be used, and that the budget knows of
  size_t capacity_ = 0;
};

// A vector for columns of millions, where std::vector's doubling would set the peak of memory.
// New elements are zero bytes.
template <typename T>
class FlatArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  FlatArray() = default;
  explicit FlatArray(size_t size) { grow_to(size); }
  FlatArray(FlatArray&& other) noexcept { *this = std::move(other); }
  FlatArray& operator=(FlatArray&& other) noexcept {
    block_ = std::move(other.block_);
    std::swap(size_, other.size_);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return static_cast<T*>(block_.start()); }
  T* end() { return begin() + size_; }
  const T* begin() const { return static_cast<const T*>(block_.start()); }
  const T* end() const { return begin() + size_; }
  T& operator[](size_t index) { return begin()[index]; }
  const T& operator[](size_t index) const { return begin()[index]; }
  std::span<const T> slice(size_t from, size_t to) const { return {begin() + from, to - from}; }

  void grow_to(size_t size) {
    if (size * sizeof(T) > block_.bytes()) block_.grow(size * sizeof(T));
    size_ = size;
  }

  // Afterwards the array must not grow again, since what was cut off is not zero.
  void truncate(size_t size) { size_ = size; }

  // Also gives back the memory after it, such as the rest of a huge page.
  void shrink_to(size_t size) {
    block_.shrink(size * sizeof(T));
    size_ = size;
  }

  void push_back(T item) {
    grow_to(size_ + 1);
    end()[-1] = item;
  }

  void append(std::span<const T> items) {
    if (items.empty()) return;
    grow_to(size_ + items.size());
    std::memcpy(end() - items.size(), items.data(), items.size_bytes());
  }

  void release() { FlatArray dropped(std::move(*this)); }

 private:
  ZeroedBlock block_;
  size_t size_ = 0;
};

}  // namespace biopsy
