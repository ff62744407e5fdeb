#pragma once

#include <functional>
#include <map>

#include "profile/profile.h"

namespace biopsy {

// Shares each thread's CPU time evenly among the samples that were taken of it meanwhile, in whole
// periods. To give a sample the time since the one before would favour the end of each burst.
class CpuShares {
 public:
  // All that a thread has used; nothing if that is unknown, and a sample then weighs one period.
  using ReadClock = std::function<std::optional<Duration>(int thread)>;

  CpuShares(Profile& profile, Duration period, ReadClock read_clock)
      : profile_(profile), period_(period), read_clock_(std::move(read_clock)) {}

  // The profile gets it later, with the rest of its batch.
  void add(int thread, OwnerId owner, StackId stack);

  // Ends the batches that are large and old enough.
  void settle_some(Duration now);
  void settle_all();

  // All that the profile has been given.
  Duration settled() const { return settled_ * period_; }

 private:
  struct Account {
    std::optional<Duration> used;  // up to the batch
    std::vector<std::pair<OwnerId, StackId>> batch;
    Duration began{};
    double remainder = 0.5;  // of a period, so that the whole is rounded and not cut
  };

  void settle(int thread, Account& account);

  Profile& profile_;
  Duration period_;
  ReadClock read_clock_;
  Duration now_{};
  std::map<int, Account> accounts_;
  int64_t settled_ = 0;
};

}  // namespace biopsy
