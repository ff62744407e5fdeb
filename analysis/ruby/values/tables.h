#pragma once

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

// Whether the header of an st_table, or of an rb_id_table, could be there.
bool is_table(const Memory& memory, Address table);
bool is_id_table(const Memory& memory, Address table);

// An st_table, in the order of insertion.
Entries read_table(const Memory& memory, Address table, Part part = {});

// A set_table, which Ruby 4.0 added: the same, with keys alone.
Entries read_set_table(const Memory& memory, Address table, Part part);

// An rb_id_table, in no order. A key is the serial number of an ID.
std::vector<Entry> read_id_table(const Memory& memory, Address table);
Address slots_of_id_table(const Memory& memory, Address table);

}  // namespace biopsy::ruby
