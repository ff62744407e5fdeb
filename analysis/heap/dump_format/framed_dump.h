#pragma once

#include <cstdint>
#include <string>

#include "base/io/sink.h"

namespace biopsy::dump_format {

// Puts a first and a last line around a dump as Ruby writes it, and counts its objects.
class FramedDump : public Sink {
 public:
  explicit FramedDump(Sink& out) : out_(out) {}

  void write(std::string_view bytes) override;

  // Gives the count.
  uint64_t finish();

 private:
  void write_root(std::string_view name);

  Sink& out_;
  bool has_begun_ = false;
  std::string line_start_;
  uint64_t objects_ = 0;
};

}  // namespace biopsy::dump_format
