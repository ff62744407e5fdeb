#pragma once

#include <optional>
#include <vector>

#include "target/memory/memory.h"

// Ruby's hash tables, each of which has had one layout since 2.7. Each function throws an
// Error for a table that contradicts itself.
namespace biopsy::ruby {

struct Entry {
  Address key;
  Address value;
};

// How many of a collection's entries to read, and whether they are its last. They keep their order.
struct Part {
  uint64_t most = UINT64_MAX;
  bool from_end = false;
};

struct Entries {
  std::vector<Entry> some;
  uint64_t count = 0;  // of all
};

// Whether the header of an st_table could be there.
bool is_table(const Memory& memory, Address table);

// An st_table, in the order of insertion.
Entries read_table(const Memory& memory, Address table, Part part = {});

// A set_table, which Ruby 4.0 added: the same, with keys alone.
Entries read_set_table(const Memory& memory, Address table, Part part);

// The header of an rb_id_table, if one could be there.
struct IdTable {
  uint32_t capacity;
  uint32_t count;
  uint32_t used;
  Address slots;

  uint64_t bytes_of_slots() const { return 16 * uint64_t{capacity}; }
};
std::optional<IdTable> find_id_table(const Memory& memory, Address table);

// Its entries, in no order. A key is the serial number of an ID.
std::vector<Entry> read_id_table(const Memory& memory, const IdTable& table);
std::vector<Entry> read_id_table(const Memory& memory, Address table);

}  // namespace biopsy::ruby
