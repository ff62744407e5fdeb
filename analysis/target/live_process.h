#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/limit.h"
#include "target/allocation_hooks.h"
#include "target/target.h"

namespace biopsy {

class TraceRelay;

// What can be learnt of this machine's processes without opening them as targets.
class ProcessTable {
 public:
  struct Usage {
    uint64_t resident_bytes = 0;
    uint64_t unreclaimable_bytes = 0;  // without files' pages, and with what is swapped out
    std::optional<Duration> cpu_time;  // of all its threads, since it started
  };

  virtual ~ProcessTable() = default;

  virtual bool is_alive(int pid) const = 0;

  // Changes with each exec. Empty for a process that has ended, or that we may not read.
  virtual std::string program_id(int pid) const = 0;

  // The same, but also unlike that of any other process, and alike from inside its container.
  virtual std::string identity(int pid) const = 0;

  // A moment at which it had started, at most one tick of the kernel's clock late.
  virtual Clock::time_point started_by(int pid) const = 0;

  // As `ps` shows it: "puma: cluster worker 0".
  virtual std::string title(int pid) const = 0;

  virtual std::vector<std::string> thread_names(int pid) const = 0;

  // Nothing for a process that has ended.
  virtual std::optional<Usage> usage(int pid) const = 0;

  // Without biopsy and its copies, and without one that still borrows its parent's memory.
  virtual std::vector<int> children(int pid) const = 0;
};

// A process's memory, read in a way that leaves shared what it shares with its parent.
class ProcessPages : public Memory {
 public:
  // How much of this range is in RAM. Quickest for ranges that come in address order.
  virtual uint64_t resident_bytes(Address start, uint64_t bytes) = 0;
};

// Follows what the kernel limits for one process, with no stop.
class LimitReader {
 public:
  virtual ~LimitReader() = default;

  // Of each kind that has a limit, the one that leaves the least. What takes long to count is
  // counted less often. Throttling is counted since its cgroup was made.
  virtual std::vector<Limit> read() = 0;

  // The free memory without which a copy is refused.
  virtual uint64_t memory_for_copy() const = 0;

  // Once it has ended.
  virtual Ending ending() = 0;
};

// A Target that is a process of this machine is also this.
class LiveProcess {
 public:
  virtual ~LiveProcess() = default;

  virtual int pid() const = 0;
  virtual const ProcessTable& processes() const = 0;

  virtual std::unique_ptr<ProcessPages> open_pages() const = 0;
  virtual std::unique_ptr<LimitReader> open_limits() const = 0;

  // For words that our own code in it reads. Writing takes no stop, and after an exec does nothing.
  virtual Descriptor open_memory_for_writing() const = 0;

  // For tracing that keeps its data in the process. Where a limit makes that dangerous, leaves a
  // process behind that runs `tracing off` once room is short, and then sets the word to
  // `given_up`. That process ends when the word is no longer `on`. False if none was needed.
  struct TracingState {
    Address word;
    uint64_t on = 0;
    uint64_t given_up = 0;
  };
  virtual bool limit_tracing(const TracingState& state) = 0;

  // From now on a run does not end at an exec, and calls Sampler::meanwhile this often. A debugger
  // keeps its own pace, since it has to stop the process for that.
  virtual void follow_closely(Duration stretch) = 0;

  // Starts to record allocations. `unwinder` must outlive the hooks, whose drain() uses it.
  virtual std::unique_ptr<AllocationHooks> hook_allocations(const AllocationHooks::Plan& plan,
                                                            Unwinder& unwinder,
                                                            Monitor& monitor) = 0;

  virtual std::shared_ptr<TraceRelay> open_trace_relay() = 0;
};

// `job` is like "tracing can be switched".
inline LiveProcess& require_running(Target& target, const std::string& job) {
  if (auto* process = dynamic_cast<LiveProcess*>(&target)) return *process;
  throw Error(job + " only in a running process, and " + target.name() + " is not");
}

}  // namespace biopsy
