#pragma once

#include <unistd.h>

#include "attach/budgets/headroom.h"
#include "attach/trace_relay/shared_state.h"
#include "attach/trace_relay/transcript.h"

namespace biopsy::tracing {

// The relay's work, from switching tracing on until the output is complete.
class Forwarder {
 public:
  // Switches it on.
  Forwarder(const SharedState& state, Entry& entry);

  // Ends with the words put back, the entry saved and Lock::kRelay let go.
  void run(Descriptor output);

 private:
  Duration now() const { return Clock::now().time_since_epoch() + clock_offset_; }

  void carry(Transcript& transcript, const LineWriter& writer);
  bool read_pipe(Transcript& transcript);
  void watch_collector(Transcript& transcript);
  void watch_for_standstill(Transcript& transcript, bool has_written);
  std::optional<std::string> reason_to_end(const Transcript& transcript,
                                           const LineWriter& writer) const;
  std::string wait_for_last_lines() const;
  void save() const;

  const SharedState& state_;
  Entry& entry_;
  Headroom headroom_{getpid()};
  Descriptor pipe_;
  std::string buffer_;
  Duration clock_offset_;
  Duration start_;
  Duration last_look_;                     // at the collector
  std::optional<Duration> marking_since_;  // if it was marking then
  Duration last_seen_running_;
  Duration last_seen_stopped_{};
  bool was_stopped_ = false;
};

}  // namespace biopsy::tracing
