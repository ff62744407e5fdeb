#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/duration.h"
#include "base/io/descriptor.h"

namespace biopsy {

// Switches a runtime that writes lines to a descriptor while a word of flags is set. The lines pass
// through a process of ours, the relay, which outlives the command.
class TraceRelay {
 public:
  // Each is a word of 32 bits in the target.
  struct Places {
    Address sections;
    Address handle;
    Address mark_state;  // not zero while the collector marks; null if that is not to be watched
  };

  // A line that was begun while tracing was on is written when its event ends, which for a sleep
  // may be hours later. So a process that does not trace by itself is left with a handle that leads
  // nowhere, and from which its own can be told.
  static int32_t parked_handle(int32_t own) { return own < 0 ? own : own | INT32_MIN; }
  static int32_t own_handle(int32_t found) { return found < -1 ? found & INT32_MAX : found; }

  // With neither `to` nor `stream`, the lines go where the target's own would.
  struct Plan {
    Places places;
    uint32_t sections = 0;
    std::string to;
    bool may_replace_file = false;
    Descriptor stream;  // a pipe; tracing ends when its other end is closed
    std::optional<Duration> lasts;
    std::optional<uint64_t> max_bytes;
  };

  struct Run {
    bool is_on = false;
    std::string output;
    uint64_t bytes = 0;
    uint64_t dropped_lines = 0;  // at least
    std::optional<Duration> ends_in;
    std::optional<uint64_t> max_bytes;
    std::string remark;  // why it ended by itself, or what is wrong with it
    bool left_pipe = false;
  };

  // The name of an event, and its fields.
  using LastLines = std::vector<std::pair<std::string, std::string>>;

  virtual ~TraceRelay() = default;

  // The run that is on, or that has ended without a stop().
  virtual std::optional<Run> current() = 0;

  virtual void start(Plan plan) = 0;

  // Puts both words back, asks for `last_lines`, and returns once the output is complete.
  virtual std::optional<Run> stop(const std::function<LastLines()>& last_lines) = 0;

  // Ends tracing that the target began by itself.
  virtual void silence(const Places& places) = 0;

  virtual Duration pause() const = 0;
};

}  // namespace biopsy
