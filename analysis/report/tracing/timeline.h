#pragma once

#include <cstdio>
#include <memory>

#include "base/io/sink.h"
#include "fibers/cpu_time/meter.h"

namespace biopsy {

// A meter's slices, kept in a nameless temporary file so that a long trace takes no memory.
class Timeline {
 public:
  Timeline();

  void add(const Slice& slice);

  // Chrome's trace format, which Perfetto opens: a track for each thread.
  void write(const Usage& usage, Sink& out) const;

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  Duration start_ = Duration::max();
};

}  // namespace biopsy
