#pragma once

#include "profile/cpu_shares.h"
#include "ruby/cpu_time/thread_clocks.h"
#include "ruby/profiler/parked_fibers.h"
#include "ruby/requests/request_samples.h"

namespace biopsy::ruby {

// Decides which threads and fibers of a started Ruby count at each tick, and adds their stacks.
class VmSampler {
 public:
  // Throws an Error if the VM is not there, or not yet complete.
  VmSampler(const Target& target, const Modules& modules, const ProfileOptions& options,
            Recording& recording, Monitor& monitor);
  VmSampler(const VmSampler&) = delete;

  bool has_symbols() const { return static_cast<bool>(roots_.symbols); }

  void tick();
  // Throws an Error if no stack could be read.
  void finish();

 private:
  struct Row {
    StackReader::Trail trail;
    uint64_t fiber_number = 0;
    Address name;
    OwnerId owner = 0;
    std::optional<StackId> waiting_at;
    uint64_t counted_at = 0;  // a tick
  };

  void look_for_jit();
  void add_unsampled_time();
  void add_notes();
  std::optional<Duration> cpu_time_of_process() const;
  bool sample(const WatchedThread& thread, Row& row);
  std::string_view activity_of(const WatchedThread& thread) const;
  OwnerId owner_of(const WatchedThread& thread, Row& row);

  const Target& target_;
  const ProfileOptions& options_;
  Recording& recording_;
  Interpreter ruby_;
  VmRoots roots_;
  ThreadWatcher watcher_;
  std::optional<ThreadClocks> clocks_;  // in CPU mode, and by request
  std::optional<CpuShares> shares_;     // in CPU mode, as is the next
  std::optional<Duration> first_cpu_time_;
  StackReader reader_;
  Owners owners_;
  std::optional<ParkedFibers> parked_;
  std::optional<RequestSamples> requests_;

  std::unordered_map<uint64_t, Row> rows_;              // by the watcher's numbers
  std::unordered_map<uint64_t, OwnerId> fiber_owners_;  // the same
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_look_for_jit_;
  uint64_t ticks_ = 0;
  uint64_t samples_ = 0;
  uint64_t times_runnable_ = 0;  // of any thread
  bool has_seen_holder_ = false;
  uint64_t shortened_samples_ = 0;
};

}  // namespace biopsy::ruby
