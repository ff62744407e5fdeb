#pragma once

#include <string>

#include "base/io/sink.h"

namespace biopsy::dump_format {

// Takes the contents of strings, symbols and floats out of a dump on its way to another sink. Their
// sizes and references stay. A last line without an end is dropped.
class Redactor : public Sink {
 public:
  explicit Redactor(Sink& out) : out_(out) {}

  void write(std::string_view bytes) override;

 private:
  Sink& out_;
  std::string unfinished_line_;
};

}  // namespace biopsy::dump_format
