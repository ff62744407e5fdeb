#pragma once

#include <memory>
#include <string>

#include "base/io/sink.h"
#include "base/monitor.h"
#include "fibers/cpu_time/meter.h"

namespace biopsy::crystal {

class TraceBlock;
class TraceReplay;

// Tells a meter what a trace of Crystal's runtime says. The text may come in chunks of any size.
class TraceReader : public Sink {
 public:
  explicit TraceReader(UsageMeter& meter);
  ~TraceReader() override;

  // Throws an Error for a trace from a later biopsy.
  void write(std::string_view bytes) override;

  // Finishes the meter too. Throws an Error if there was no event.
  Usage finish(std::string source);

 private:
  std::unique_ptr<TraceBlock> block_;
  std::unique_ptr<TraceReplay> replay_;
  std::string carried_;
};

// The same for a file or ("-") standard input, be it plain, gzip or zstd. Two threads take turns,
// so the meter's `on_slice` may be called on another thread, though never on two at once.
Usage read_trace(const std::string& path, UsageMeter& meter, Monitor& monitor);

}  // namespace biopsy::crystal
