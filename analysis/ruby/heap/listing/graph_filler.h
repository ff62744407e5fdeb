#pragma once

#include "heap/dump_format/dump_reader.h"
#include "ruby/heap/listing/reference_names.h"

namespace biopsy::ruby {

// Makes of listed objects the heap that a dump of them would read as.
class GraphFiller {
 public:
  GraphFiller(HeapView& view, const HeapColumns& columns, ReferenceNames::Missing missing,
              Monitor& monitor);

  const HeapColumns& columns() const { return columns_; }

  // `text` is the start of a String; more is read if the columns ask for it.
  void add_object(const Listed& object, std::string_view text, std::span<const uint64_t> words);
  void add_root(std::string_view name, Address object, bool is_guess) {
    reader_.add_root(name, object, is_guess);
  }

  Heap finish(const HeapOrigin& origin) { return reader_.finish(origin); }

 private:
  void describe(const Listed& object, dump_format::Record& record);

  HeapView& view_;
  HeapColumns columns_;
  dump_format::DumpReader reader_;
  ReferenceNames names_;
  dump_format::Record record_;  // clearing a new one for each object would take a tenth of the time
  std::string text_;
};

// The global variables that hold an object. None if their table is not found.
std::vector<Variable> global_roots(HeapView& view);

}  // namespace biopsy::ruby
