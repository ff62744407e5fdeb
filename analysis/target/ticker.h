#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/io/descriptor.h"
#include "target/sampler.h"

namespace biopsy {

// For a thread that takes samples. On a processor that it shares with the target, it would
// otherwise run only once the target's turn is over, and so see some moments too often.
// Linux 6.12 and later let a thread with shorter turns go first; its share stays the same.
void ask_for_short_turns();

// Calls a sampler's tick, if it has one, on a thread of its own.
class Ticker {
 public:
  explicit Ticker(const Sampler& sampler);
  Ticker(const Ticker&) = delete;
  ~Ticker() { finish(); }

  // Set, and readable, once a tick has returned false or thrown.
  const std::atomic<bool>& is_done() const { return is_done_; }
  const Descriptor& done_event() const { return done_event_; }

  // No tick runs after this. Gives what the last one threw, if anything.
  std::exception_ptr finish();

 private:
  void tick_until_done(const Sampler& sampler);

  std::atomic<bool> is_done_ = false;
  Descriptor done_event_;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_finishing_ = false;
  std::jthread thread_;
};

}  // namespace biopsy
