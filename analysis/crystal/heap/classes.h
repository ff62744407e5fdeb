#pragma once

#include <string>
#include <vector>

#include "crystal/gc/blocks.h"
#include "crystal/types/catalog.h"

namespace biopsy::crystal {

// The classes of the standard library whose insides are known without debug info.
enum class Shape : uint8_t { kOther, kArray, kDeque, kHash, kMemoryIo, kBuilder, kBox };

// When a thread's free list is refilled by a collection, the collector adds its byte a second time,
// so some instances of a class have a slot this much larger than the others'.
inline constexpr uint64_t kSlotSpread = gc::kGranuleBytes;

inline constexpr int kTypeIdBits = 17;  // no program has so many types

struct Class {
  const TypeFacts* facts = nullptr;
  uint32_t instance_bytes = 0;  // 0 if unknown
  Shape shape = Shape::kOther;
  bool may_exist = false;
  bool has_fields = false;
  bool has_raw_items = false;  // an Array or Deque of pointers or slices

  // Whether the collector would put an instance in this block.
  bool fits(const gc::Block& block) const;

  // Where the Int32 is that counts its items; 0 if it is no container.
  uint32_t size_offset() const;

  // "@buffer" where a container keeps the memory that is its alone; else null.
  const char* storage_at(uint64_t offset) const;

  // Null without debug info.
  const TypeFacts::Field* field_at(uint64_t offset) const {
    return has_fields ? find_field(offset) : nullptr;
  }
  const TypeFacts::Field* find_field(uint64_t offset) const;
};

inline bool Class::fits(const gc::Block& block) const {
  if (instance_bytes == 0) return may_exist;
  // The collector adds a byte and rounds up: to a granule, or past this size to what fills a page.
  constexpr uint64_t kLargestTinyObject = 23 * gc::kGranuleBytes;
  const uint64_t least = instance_bytes;
  const uint64_t most = least < kLargestTinyObject ? least + gc::kGranuleBytes : 2 * least;
  return block.object_bytes >= least && block.object_bytes <= most + kSlotSpread &&
         block.holds_pointers != facts->pointer_free;
}

inline uint32_t Class::size_offset() const {
  if (shape == Shape::kArray) return 4;
  if (shape == Shape::kDeque) return 8;
  return shape == Shape::kHash ? 24 : 0;
}

inline const char* Class::storage_at(uint64_t offset) const {
  if (shape == Shape::kHash && offset == 8) return "@entries";
  if (offset != 16 || size_offset() == 0) return nullptr;
  return shape == Shape::kHash ? "@indices" : "@buffer";
}

// A catalog as a table, for a look-up per object. The catalog must outlive it.
class Classes {
 public:
  explicit Classes(const Catalog& catalog);

  // Every object's id is below this.
  size_t count() const { return classes_.size(); }
  const Class& operator[](uint32_t type_id) const {
    return classes_[type_id < count() ? type_id : 0];
  }

  bool has_name(uint32_t type_id) const;

  std::string name(uint32_t type_id) const { return catalog_.label(type_id); }

 private:
  const Catalog& catalog_;
  std::vector<Class> classes_;
};

}  // namespace biopsy::crystal
