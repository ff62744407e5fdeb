#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby {

// Works out what fibers wait for, from the method that each is in and its receiver.
class Waits {
 public:
  // `now` is the target's monotonic time at the stop.
  Waits(const Target& target, const Objects& objects, Backtraces& backtraces,
        const std::vector<SampledThread>& threads, const std::vector<SampledFiber>& fibers,
        std::optional<Duration> now);

  // Its Thread object for a root fiber, else its Fiber object.
  Address id_of(const SampledFiber& fiber) const;

  // Null for a fiber whose thread has ended.
  const SampledThread* thread_of(const SampledFiber& fiber) const;

  // Of a fiber that is neither running nor new.
  Wait wait_of(const SampledFiber& fiber, const SampledThread& thread);

 private:
  Wait wait_of_current(const SampledFiber& fiber, const SampledThread& thread);
  Wait wait_for_file_lock(int descriptor) const;
  Wait wait_for_autoload(const SampledThread& thread) const;
  bool may_time_out(const SampledFiber& fiber);
  const SampledFiber* fiber_of(const MutexOwner& owner) const;
  Wait wait_of_parked(const SampledFiber& fiber, const SampledThread& thread);
  Wait wait_in(const SampledFiber& fiber, size_t frame, const SystemCall& call);
  Wait wait_for_mutex(Address lock, Address mutex, const MutexOwner& owner) const;
  Wait wait_for_queue(Address queue, bool is_sized, bool pushes) const;
  Wait wait_in_select(const SampledFiber& fiber, size_t frame) const;
  std::string describe_descriptor(int number) const;
  std::string time_left(const SystemCall& call) const;
  bool is_inside_timeout(const SampledFiber& fiber);

  const Target& target_;
  const Objects& objects_;
  Backtraces& backtraces_;
  std::optional<Duration> now_;
  const std::vector<SampledThread>& all_threads_;
  const std::vector<SampledFiber>& all_fibers_;
  std::unordered_set<const SampledFiber*> awaited_owners_;  // of mutexes
  std::unordered_map<Address, const SampledThread*> threads_;
  std::unordered_map<Address, const SampledFiber*> fibers_;
  std::unordered_map<Address, const SampledFiber*> resumed_by_;
  std::map<std::pair<Address, uint64_t>, const SampledFiber*> by_thread_and_serial_;
};

}  // namespace biopsy::ruby
