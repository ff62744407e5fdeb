#pragma once

#include <map>

#include "fibers/snapshot.h"
#include "ruby/fibers/sample.h"
#include "ruby/values/names.h"
#include "ruby/vm/interpreter.h"

namespace biopsy::ruby {

// How many entries of a body's table of lines start at or before a word of its code.
uint64_t entries_up_to(const Objects& objects, Address body, uint64_t position);

uint32_t first_line_of(const Objects& objects, Address body);

// Gives sampled frames the files and lines that this Ruby's own `backtrace` would, and the labels
// that Ruby has used since 3.4: "block in Shop::Cart#total".
class Backtraces {
 public:
  struct Place {
    Frame frame;
    std::string method;         // without its class; empty in a block
    bool is_primitive = false;  // a C function, or Ruby that is built into the interpreter
    bool shows_as_c = false;    // it takes the file and line of its caller
    bool is_handler = false;    // a rescue or ensure clause
  };

  Backtraces(const Objects& objects, const Names& names, const Interpreter& ruby);

  // Throws an Error for a frame that makes no sense.
  const Place& place_of(const SampledFrame& frame);

  // `indexes` gets the place of each of its frames among the fiber's.
  Stack stack_of(const SampledFiber& fiber, std::vector<size_t>& indexes);

  // Where a block was written; nothing for one that is not written in Ruby.
  std::optional<Frame> site_of(Address proc);

  // Known once a frame has been seen in it.
  const std::string& standard_library() const { return standard_library_; }

 private:
  Place describe_ruby_frame(const SampledFrame& frame);
  uint32_t line_at(Address body, Address pc) const;
  Frame::Origin origin_of(const std::string& file);

  const Objects& objects_;
  const Layout& at_;
  const Names& names_;
  bool merges_handlers_;
  bool hides_builtins_;
  std::string library_folder_;
  std::string standard_library_;
  std::map<std::tuple<Address, Address, Address>, Place> places_;
};

}  // namespace biopsy::ruby
