#pragma once

#include <unordered_map>
#include <utility>

#include "base/io/sink.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// Gives each Proc of a dump the place of its block as its "label", on its way to another sink.
// Where the Ruby's layout is unknown, the dump passes as it is.
class ProcLabeller : public Sink {
 public:
  // `dumped` has the memory that the dump is of.
  ProcLabeller(const Target& dumped, const Interpreter& ruby, const std::string& symbols_file,
               Sink& out);

  void write(std::string_view bytes) override;

  // Passes on a last line that has no end.
  void finish() { out_.write(std::exchange(unfinished_line_, {})); }

 private:
  void write_lines(std::string_view lines);
  std::string label_of(std::string_view line, const Memory& memory);

  const Target& dumped_;
  const Interpreter& ruby_;
  Sink& out_;
  std::optional<VmRoots> roots_;
  std::unordered_map<Address, std::string> labels_;  // by code
  std::string unfinished_line_;
};

}  // namespace biopsy::ruby
