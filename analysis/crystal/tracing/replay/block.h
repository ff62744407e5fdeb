#pragma once

#include <span>
#include <string>

#include "crystal/tracing/replay/record.h"

namespace biopsy::crystal {

// A piece of a trace, small enough to stay in the processor's cache, that is parsed by itself.
class TraceBlock {
 public:
  TraceBlock();

  // Starts over with what the block before left unfinished.
  void start(std::string_view carried);

  std::span<char> room();
  void grow(size_t bytes) { size_ += bytes; }

  // Moves what may be the start of a record to `carried`. That is far less than a block.
  void carry_over(std::string& carried);

  // Good until the next start().
  const TraceBatch& parse();

 private:
  void parse_lines(std::string_view text, bool is_ended);
  void parse_line(std::string_view line, bool is_ended);
  bool add(std::string_view record, bool is_cut);
  RecordIs add_event(std::string_view record, bool is_cut);

  std::vector<char> text_;
  size_t size_ = 0;
  Repeated repeated_;
  TraceBatch batch_;
};

}  // namespace biopsy::crystal
