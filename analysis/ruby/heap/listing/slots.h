#pragma once

#include <cstdint>

// Where the values in an object are. The lister in a copy and the reader of a core both use this,
// so it needs no library: `read` gives the word at an address.
namespace biopsy::ruby::slots {

inline constexpr uint64_t kTypeMask = 0x1f;
inline constexpr uint64_t kObject = 1, kString = 5, kArray = 7, kHash = 8, kStruct = 9;
inline constexpr uint64_t kData = 12, kImemo = 26, kZombie = 29, kMoved = 30;
inline constexpr uint64_t kBody = 16;                      // what follows the flags and the class
inline constexpr uint64_t kEnvironment = 0, kNoKind = 16;  // of an IMEMO

constexpr uint64_t user_flag(int number) {
  return uint64_t{1} << (12 + number);
}
constexpr uint64_t user_bits(uint64_t flags, int first, int count) {
  return flags >> (12 + first) & ((1U << count) - 1);
}
constexpr bool is_imemo(uint64_t flags, uint64_t kind) {
  return (flags & kTypeMask) == kImemo && user_bits(flags, 0, 4) == kind;
}

struct FlagTest {
  uint64_t mask = 0;
  uint64_t bits = 1;  // so that it fails until it is set

  constexpr bool operator()(uint64_t flags) const { return (flags & mask) == bits; }
};

// What differs between releases.
struct Format {
  uint64_t nil = 0;
  uint64_t unset = 0;
  FlagTest string_is_shared;
  FlagTest string_is_outside;
  int32_t string_length = 0;
  int32_t string_embedded_length = 0;  // negative where the flags have it
  int32_t string_pointer = 0;
  int32_t string_embedded = 0;
  FlagTest array_is_shared;
  uint64_t array_length_mask = 0;
  FlagTest fields_are_outside;
  FlagTest fields_are_a_table;
  bool has_shapes = false;
  bool hash_is_inside = false;
  int32_t struct_length_bits = 0;
  uint64_t fields_kind = kNoKind;  // the IMEMO that has another object's variables

  bool is_in_heap(uint64_t value) const { return value % 8 == 0 && value > nil; }
  bool has_fields(uint64_t flags) const {
    return (flags & kTypeMask) == kObject || is_imemo(flags, fields_kind);
  }
};

// A reference is an address, with what is known of its name in the bits that no address has.
inline constexpr int kTagShift = 48;
inline constexpr uint64_t kMostFields = 0xfff0;  // a field's tag is its index and 1
inline constexpr uint64_t kKey = 0xffff;
inline constexpr uint64_t kValueOfKey = 0xfffe;     // that key is the reference before it
inline constexpr uint64_t kValueOfSymbol = 0xfffd;  // that Symbol is the word after it
inline constexpr uint64_t kGuess = 1;
inline constexpr uint64_t kAddressMask = (uint64_t{1} << kTagShift) - 8;

struct Run {
  enum Kind : uint8_t { kFields, kPairs, kTable };  // a table's entry is a hash and a pair

  uint64_t start = 0;
  uint64_t count = 0;
  Kind kind = kFields;
};

struct Bytes {
  uint64_t start = 0;
  uint64_t count = 0;
};

Bytes bytes_of_string(const Format& format, uint64_t string, uint64_t flags, const auto& read) {
  if (format.string_is_outside(flags)) {
    return {read(string + format.string_pointer), read(string + format.string_length)};
  }
  return {string + format.string_embedded, format.string_embedded_length < 0
                                               ? user_bits(flags, 2, 5)
                                               : read(string + format.string_embedded_length)};
}

inline bool is_inside(uint64_t array_flags) {
  return (array_flags & user_flag(1)) != 0;
}
Run items_of_array(const Format& format, uint64_t array, uint64_t flags, const auto& read) {
  if (is_inside(flags)) return {array + kBody, user_bits(flags & format.array_length_mask, 3, 7)};
  return {read(array + kBody + 16), read(array + kBody)};
}

// Up to eight pairs lie in an array. Ruby 3.3 moved that, and the table, into the object.
inline bool has_table(uint64_t hash_flags) {
  return (hash_flags & user_flag(3)) != 0;
}
uint64_t storage_of_hash(const Format& format, uint64_t hash, const auto& read) {
  return format.hash_is_inside ? hash + kBody + 8 : read(hash + kBody);
}
uint64_t size_of_hash(const Format& format, uint64_t hash, uint64_t flags, const auto& read) {
  return has_table(flags) ? read(storage_of_hash(format, hash, read) + 16) : user_bits(flags, 4, 4);
}

Run entries_of_table(uint64_t table, const auto& read) {
  const uint64_t first = read(table + 32);
  const uint64_t bound = read(table + 40);
  return {read(table + 48) + first * 24, bound > first ? bound - first : 0, Run::kTable};
}

// The variables, members, locals or entries. Only its shape says how many variables an object has,
// so the caller gives `most_fields`.
Run values_of(const Format& format, uint64_t object, uint64_t flags, uint64_t most_fields,
              const auto& read) {
  const uint64_t body = object + kBody;
  if (format.has_fields(flags)) {
    if (format.fields_are_a_table(flags)) return {};
    const bool is_outside = format.fields_are_outside(flags);
    if (format.has_shapes) return {is_outside ? read(body) : body, most_fields};
    return is_outside ? Run{read(body + 8), read(body) & UINT32_MAX} : Run{body, 3};
  }
  if (is_imemo(flags, kEnvironment)) return {read(body + 8), read(body + 16) & UINT32_MAX};
  if ((flags & kTypeMask) == kStruct) {
    const uint64_t inside = user_bits(flags, 1, format.struct_length_bits);
    return inside != 0 ? Run{body, inside} : Run{read(body + 8), read(body)};
  }
  if ((flags & kTypeMask) != kHash) return {};
  const uint64_t storage = storage_of_hash(format, object, read);
  if (has_table(flags)) return entries_of_table(storage, read);
  if (user_bits(flags, 4, 4) == 0) return {};
  return {format.hash_is_inside ? storage + 8 : storage, user_bits(flags, 8, 4), Run::kPairs};
}

// Steps through the objects in a run, in the order in which Ruby marks them.
template <typename Read>
class Cursor {
 public:
  Cursor(const Format& format, const Run& run, const Read& read)
      : format_(format), run_(run), read_(read) {}

  // False at the end.
  bool advance() {
    if (run_.start == 0) return false;
    if (run_.kind != Run::kFields) return advance_in_pairs();
    while (next_ < run_.count) {
      value = read_(run_.start + 8 * next_++);
      tag = next_ <= kMostFields ? next_ : 0;
      if (format_.is_in_heap(value)) return true;
    }
    return false;
  }

  uint64_t value = 0;
  uint64_t tag = 0;
  uint64_t key = 0;  // of the present entry

 private:
  bool advance_in_pairs() {
    constexpr uint64_t kSymbolTag = 0x0c;
    const bool is_table = run_.kind == Run::kTable;
    while (next_ / 2 < run_.count) {
      const uint64_t pair = run_.start + (is_table ? next_ / 2 * 24 + 8 : next_ / 2 * 16);
      if (next_++ % 2 == 0) {
        value = key = read_(pair);
        tag = kKey;
        if (is_table ? read_(pair - 8) == UINT64_MAX : key == format_.unset) {
          ++next_;  // it was deleted
          continue;
        }
      } else {
        value = read_(pair + 8);
        tag = (key & 0xff) == kSymbolTag ? kValueOfSymbol
              : format_.is_in_heap(key)  ? kValueOfKey
                                         : 0;
      }
      if (format_.is_in_heap(value)) return true;
    }
    return false;
  }

  const Format& format_;
  Run run_;
  const Read& read_;
  uint64_t next_ = 0;
};

}  // namespace biopsy::ruby::slots
