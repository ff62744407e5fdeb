#pragma once

#include <optional>
#include <string>

#include "attach/trace_relay/line_writer.h"

namespace biopsy::tracing {

// Passes a trace on in whole lines, up to a size, with lines of our own for what the runtime does
// not say. Times are on the trace's clock.
class Transcript {
 public:
  Transcript(LineWriter& writer, uint64_t max_bytes, Duration start);

  // `may_have_overflowed` if the pipe was so full that writes after these may have failed.
  void add(std::string_view bytes, bool may_have_overflowed);

  // Call this before adding the lines that follow it. One of no length says that we watch.
  void add_collection(Duration start, Duration end);

  // The process has stood still since then, so the time until its next line is no fiber's.
  void hold(Duration since);
  void release(Duration since);

  // `last_lines` have no times yet: each is an event's name, a space, and its fields.
  void end(Duration now, std::string_view last_lines);

  bool is_full() const { return full_at_.has_value(); }
  uint64_t dropped_lines() const { return dropped_; }

 private:
  void add_lines(std::string_view lines);
  void drop(uint64_t lines, Duration time);
  void mark(std::string_view line);
  void mark_gap();
  void mark_collection(Duration latest_end);
  void write(std::string_view lines);
  void write_if_it_fits(std::string_view line);

  LineWriter& writer_;
  uint64_t room_;
  std::string unfinished_line_;
  Duration latest_;
  std::optional<Duration> full_at_;
  std::optional<Duration> held_since_;
  std::optional<std::pair<Duration, Duration>> collection_;
  Duration gap_start_{};
  uint64_t gap_lines_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace biopsy::tracing
