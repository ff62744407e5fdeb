#pragma once

#include <cstdint>
#include <string>

#include "base/io/sink.h"

namespace biopsy::dump_format {

// Counts the objects of a dump as Ruby writes it, on its way to another sink.
class ObjectCounter : public Sink {
 public:
  explicit ObjectCounter(Sink& out) : out_(out) {}

  void write(std::string_view bytes) override;

  uint64_t objects() const { return objects_; }

 private:
  Sink& out_;
  std::string line_start_;
  uint64_t objects_ = 0;
};

}  // namespace biopsy::dump_format
