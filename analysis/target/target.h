#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "arch/registers.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/io/descriptor.h"
#include "base/monitor.h"
#include "target/memory/mapping.h"
#include "target/memory/memory.h"
#include "target/safeguards.h"
#include "target/sampler.h"

namespace biopsy {

class Copy;
class Injector;

struct Thread {
  int id = 0;  // as the machine that runs biopsy numbers it
  Registers registers{};
};

// Who has the flock() that a descriptor waits for.
struct FileLock {
  int pid = 0;                    // of another process; 0 if it is unknown or this one
  std::optional<int> descriptor;  // of this one
  bool waits_for_us = false;      // that process, for a lock that this one has
};

struct ListeningSocket {
  std::string address;
  uint64_t backlog = 0;  // connections that it has yet to accept
  uint64_t limit = 0;
};

struct ClientSocket {
  Duration silence{};       // since the client last sent anything
  bool has_unread = false;  // so that was after the request
};

// A program under inspection. Its memory can be read at any time, but is only still inside
// while_stopped().
class Target : public Memory {
 public:
  // For messages: "process 4211".
  virtual std::string name() const = 0;

  virtual Processor processor() const { return kOwnProcessor; }

  // False for a core, whose memory never changes and which cannot be copied or let run.
  virtual bool is_live() const { return true; }

  // Whether its memory is still even outside while_stopped(), as in a core or under a debugger.
  virtual bool stands_still() const { return !is_live(); }

  // What an open descriptor leads to ("/var/log/app.log", "tcp 127.0.0.1:80 to 127.0.0.1:5432"), or
  // nothing if that is unknown.
  virtual std::string describe_descriptor(int /*number*/) const { return {}; }

  // The other end of a socket: "10.0.0.7:5432". Empty if that is unknown.
  virtual std::string peer_of(int /*descriptor*/) const { return {}; }

  // By descriptor: the TCP connections that it has accepted.
  virtual std::map<int, ClientSocket> client_sockets() const { return {}; }
  virtual std::optional<std::vector<ListeningSocket>> listening_sockets() const {
    return std::nullopt;
  }

  virtual FileLock file_lock_of(int /*descriptor*/) const { return {}; }

  // The CPU time of one of while_stopped()'s threads. A core does not record it.
  virtual std::optional<Duration> cpu_time_of(int /*thread*/) const { return std::nullopt; }

  // The target's CLOCK_MONOTONIC, by which its timers run. A core does not record it.
  virtual std::optional<Duration> monotonic_time() const { return std::nullopt; }

  // How far the clock of its timerfds is ahead of that: CLOCK_BOOTTIME also counts suspensions.
  virtual Duration lead_of_timers() const { return {}; }

  // In address order, read afresh on each call.
  virtual std::vector<Mapping> mappings() const = 0;

  // mappings() as they were at most a moment ago. A process with many fibers has tens of thousands,
  // which take longer to list than anything else takes to read.
  std::shared_ptr<const std::vector<Mapping>> recent_mappings() const {
    constexpr Duration kMoment = std::chrono::milliseconds(200);
    const std::lock_guard lock(mappings_mutex_);
    if (!recent_mappings_ || Clock::now() - mappings_read_at_ > kMoment) {
      recent_mappings_ = std::make_shared<const std::vector<Mapping>>(mappings());
      mappings_read_at_ = Clock::now();
    }
    return recent_mappings_;
  }

  // Where the executable starts to run, which tells it from its libraries.
  virtual Address entry_point() const = 0;

  // The very file behind a mapping, or no descriptor if it is gone or out of reach.
  virtual Descriptor open_mapped_file(const Mapping& mapping) const = 0;

  // Opens, for reading, a regular file as the target would, never leaving the target's root.
  virtual Descriptor open_path(const std::string& path) const = 0;

  // Stops every thread, calls `take_sample` with them (the main thread first), and resumes them
  // whatever happens. Copy bytes there, and work on them afterwards. Returns how long the target
  // stood still on our account, which is zero for one that a debugger holds anyway.
  virtual Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) = 0;

  // Lets it get ready for the next while_stopped(), on another processor.
  virtual void expect_stop() {}

  // Throws Unsafe if a stop of this length, on our account, would be over the limit.
  virtual void check_stop(Duration /*estimate*/) const {}

  // Throws Unsafe if taking so much memory for ourselves could leave the target short of it.
  virtual void check_room(uint64_t /*bytes*/) const {}

  // Throws Unsafe unless its limits can spare this. `job` is like "counting its calls".
  virtual void check_needs(const Needs& /*needs*/, const std::string& /*job*/) const {}

  // Lets time pass for the target, which in a debugger means continuing it. False if it stopped
  // early of its own accord, as at a breakpoint.
  virtual bool let_run(Duration duration, Monitor& monitor) = 0;

  // Lets it run while `sampler` ticks; without a duration, until Ctrl-C or its exit. That Ctrl-C is
  // used up, so the command carries on. A tick may read memory, mappings and files.
  virtual SampledRun run_with(const Sampler& /*sampler*/, std::optional<Duration> /*duration*/,
                              Monitor& /*monitor*/) {
    throw Error(name() + " does not run, so it cannot be sampled.", "Name a process with -p PID.");
  }

  // Of a program that we started and that has ended: its code, or 128 + the signal that killed it.
  // Such a target is no longer live, but can still be read, as it was at its exit.
  virtual std::optional<int> exit_status() const { return std::nullopt; }

  // Whether a program that we started has replaced itself with another, as a wrapper script does.
  // That ends a run as an exit would, and what can be read is still the first program.
  virtual bool has_execed() const { return false; }

  // A frozen duplicate of the target, in which code can be run without harm. Throws Unsafe if a
  // safeguard rules it out.
  virtual std::unique_ptr<Copy> make_copy(Monitor& monitor) = 0;

  // Throws what make_copy() or an injector would, without running anything in the target.
  virtual Clearance check_intrusion(Intrusion intrusion) = 0;

  virtual std::unique_ptr<Injector> open_injector(Monitor& monitor) = 0;

  const Safeguards& safeguards() const { return safeguards_; }
  void set_safeguards(const Safeguards& safeguards) { safeguards_ = safeguards; }

 private:
  Safeguards safeguards_;
  mutable std::mutex mappings_mutex_;
  mutable std::shared_ptr<const std::vector<Mapping>> recent_mappings_;
  mutable Clock::time_point mappings_read_at_;
};

}  // namespace biopsy
