#pragma once

#include <memory>
#include <string_view>

#include "base/duration.h"
#include "base/io/descriptor.h"

namespace biopsy::tracing {

// Writes whole lines on a thread of its own, so that a slow disk or reader holds up nothing else.
class LineWriter {
 public:
  // An output that is not our own is one that the target writes to as well.
  LineWriter(Descriptor output, bool is_our_own);
  LineWriter(const LineWriter&) = delete;
  ~LineWriter();

  bool has_room() const;
  void add(std::string_view lines);

  // Waits until all is written, or nothing has been for `patience`. Gives the lines that are left.
  uint64_t finish(Duration patience);

  uint64_t bytes_written() const;
  uint64_t bytes_in_memory() const;  // that wait, or that are in a file on a tmpfs
  int error() const;                 // an errno, after which nothing more is written

 private:
  class Writer;
  std::shared_ptr<Writer> writer_;  // its thread may be stuck in the kernel for ever
};

}  // namespace biopsy::tracing
