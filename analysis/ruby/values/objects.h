#pragma once

#include <string>
#include <vector>

#include "ruby/vm/layout.h"
#include "target/memory/memory.h"

namespace biopsy::ruby {

enum class ValueType : uint8_t {
  kNone = 0,
  kObject = 1,
  kClass = 2,
  kModule = 3,
  kFloat = 4,
  kString = 5,
  kRegexp = 6,
  kArray = 7,
  kHash = 8,
  kStruct = 9,
  kBigInteger = 10,
  kFile = 11,
  kData = 12,
  kMatch = 13,
  kComplex = 14,
  kRational = 15,
  kSymbol = 20,
  kImemo = 26,
  kIncludedModule = 28,
};

constexpr uint64_t kValueTypeMask = 0x1f;

inline bool may_be_pointer(uint64_t word) {
  return word % 8 == 0 && word > 0xffff && word >> 48 == 0;
}

// Of a name that Objects::data_name() gives.
inline bool is_sized_queue_type(std::string_view name) {
  return name == "sized_queue" || name == "Thread::SizedQueue";
}
inline bool is_queue_type(std::string_view name) {
  return name == "queue" || name == "Thread::Queue" || is_sized_queue_type(name);
}

// Ruby's values, read from outside. Whatever leads to unreadable memory throws an Error.
class Objects {
 public:
  Objects(const Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  const Memory& memory() const { return memory_; }
  const Layout& layout() const { return layout_; }

  // A member that this Ruby does not have reads as zero.
  template <typename T = uint64_t>
  T number(Address base, int64_t offset) const {
    return offset == kAbsent ? T{} : memory_.read<T>(base + offset);
  }
  Address pointer(Address base, int64_t offset) const { return Address(number(base, offset)); }

  // kNone for nil, a small integer or anything else that is not in the heap.
  ValueType type_of(Address value) const;
  bool is_imemo(Address value, int32_t kind) const;
  bool is_code(Address value) const { return is_imemo(value, layout_.imemo_method + 1); }

  // A name or a path. Empty for anything but a String. A long one is cut.
  std::string string(Address value) const;

  // Where the bytes of a String are, and how many.
  std::pair<Address, uint64_t> string_extent(Address value) const;

  // Zero for anything but an Array, and null past its end.
  uint64_t array_length(Address value) const;
  Address array_at(Address value, uint64_t index) const;

  // The name of a wrapped C struct ("mutex"), or nothing for any other value.
  std::string data_name(Address value) const;
  Address data(Address value) const;

  // Of an open IO.
  std::optional<int> descriptor(Address value) const;

 private:
  const Memory& memory_;
  const Layout& layout_;
};

}  // namespace biopsy::ruby
