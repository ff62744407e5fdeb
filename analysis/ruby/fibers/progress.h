#pragma once

#include <map>
#include <unordered_map>

#include "fibers/snapshot.h"
#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby {

// Finds what tells a thread that finishes job after job from one that is in an endless loop.
class Progress {
 public:
  Progress(const Objects& objects, const Names& names, Backtraces& backtraces,
           const Interpreter& ruby)
      : objects_(objects), names_(names), backtraces_(backtraces), ruby_(ruby) {}

  // Sets `job` and `takes_jobs` of a fiber that is busy.
  void describe(const SampledFiber& sampled, Fiber& fiber);

  std::map<Address, Backlog> backlogs_of(const std::vector<Address>& queues) const;

 private:
  uint64_t job_of(const SampledFiber& fiber);
  bool takes_jobs(const SampledFiber& fiber);
  bool pops_a_queue(Address iseq, int depth);
  Address last_method_called(Address call_data) const;

  const Objects& objects_;
  const Names& names_;
  Backtraces& backtraces_;
  const Interpreter& ruby_;
  std::map<std::pair<Address, int>, bool> pops_;  // by code and depth
};

}  // namespace biopsy::ruby
