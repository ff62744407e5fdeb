#pragma once

#include <optional>

#include "base/named_value.h"
#include "crystal/types/catalog.h"

namespace biopsy::crystal {

// Where a value lies, and the name of its type. That is empty for a reference or nil.
struct Slot {
  Address address;
  std::string type;
};

struct Member {
  std::string name;
  std::optional<Slot> key;
  Slot value;
};

struct Members {
  enum class Kind : uint8_t { kFields, kItems, kEntries, kUnknown };

  Kind kind = Kind::kUnknown;
  std::vector<Member> some;
  uint64_t count = 0;
};

// Spells values as Crystal's `inspect` would, as far as the executable tells their types.
class Printer {
 public:
  Printer(const Memory& memory, const Catalog& catalog) : memory_(memory), catalog_(catalog) {}

  std::string print(const Slot& slot, const ValueLimits& limits);
  std::string print_object(Address object, const ValueLimits& limits);

  // Null unless the slot holds one.
  Address object_in(const Slot& slot) const;

  // Each throws an Error for what is no object.
  std::string type_of(Address object) const;
  Members members_of(Address object, uint64_t most, bool from_end) const;

 private:
  void add(const Slot& slot);
  void add_object(Address object);
  void add_string(Address object);
  void add_members(Address object, const Members& members);
  std::optional<uint32_t> bytes_of(const std::string& type) const;
  Slot slot_at(Address address, const std::string& type) const;

  const Memory& memory_;
  const Catalog& catalog_;
  ValueLimits limits_;
  std::vector<Address> open_;
  std::string text_;
};

}  // namespace biopsy::crystal
