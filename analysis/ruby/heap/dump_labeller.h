#pragma once

#include "base/io/sink.h"
#include "ruby/heap/listing/reference_names.h"

namespace biopsy::ruby {

// Adds to a dump, on its way to another sink, the names of references as "via", the place of each
// Proc's block as its "label", and a root for each global variable.
class DumpLabeller : public Sink {
 public:
  // `view` is of the memory that the dump is of. Without one, the dump passes as it is.
  DumpLabeller(HeapView* view, Sink& out);

  void write(std::string_view bytes) override;

  // Passes on a last line that has no end.
  void finish();

 private:
  void write_globals(std::string_view rubys_root);
  void write_line(std::string_view line);
  void add_keys(std::string_view line);

  HeapView* view_;
  Sink& out_;
  bool is_in_long_line_ = false;
  std::unordered_map<std::string, uint32_t> numbers_;
  std::vector<std::string> quoted_;  // by number
  std::optional<ReferenceNames> names_;
  std::vector<uint64_t> values_;
  std::vector<uint64_t> words_;
  std::string unfinished_line_;
  std::string labelled_;
};

}  // namespace biopsy::ruby
