#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/duration.h"
#include "base/frame.h"
#include "base/named_value.h"
#include "fibers/serving.h"

namespace biopsy {

struct FrameValues {
  std::optional<NamedValue> receiver;
  std::vector<NamedValue> locals;

  auto operator<=>(const FrameValues&) const = default;
};

struct Stack {
  std::vector<Frame> frames;        // innermost first
  std::string error;                // why some or all frames are missing
  std::vector<FrameValues> values;  // one for each frame, where they were asked for

  auto operator<=>(const Stack&) const = default;
};

// What a waiting fiber waits for.
struct Wait {
  enum class Kind : uint8_t {
    kSleep,
    kIo,
    kChannel,
    kSelect,
    kMutex,
    kQueue,
    kCondition,
    kJoin,
    kResume,
    kGvl,     // behind a thread that is in kNative
    kNative,  // blocked in native code, and holding the GVL
    kOther
  };

  Kind kind = Kind::kOther;
  Address address;     // of the channel, mutex or the like; null if there is none or it is unknown
  std::string detail;  // "3.2 s left", "fd 7, tcp 127.0.0.1:5432", "receive, 0 of 8 items"

  // The one fiber that can end the wait: a mutex's owner, or what is being joined or resumed.
  Address depends_on;

  // False only where it is certain that no timer and no event from outside can end the wait.
  bool may_end_by_itself = true;

  // Whoever can reach one of these objects can end the wait. Empty if they are unknown.
  std::vector<Address> objects;

  std::optional<int> descriptor;  // the first, of a select
  bool is_untimed = false;        // certainly, though an event from outside may end it
  bool is_sending = false;        // to a channel or a queue
  bool is_file_lock = false;      // whose kind is kIo
  // Another process owns that lock, and waits for one that this process has.
  bool owner_waits_for_us = false;

  bool is_for_lock() const { return kind == Kind::kMutex || is_file_lock; }
};

struct Fiber {
  // In order of precedence.
  enum class Stuck : uint8_t {
    kNo,
    kDeadlock,
    kNeverWakes,
    kBlocksGvl,
    kBlocked,
    kSpinning,
    kHogging
  };
  enum class State : uint8_t { kRunning, kRunnable, kWaiting, kNew, kUnknown };

  Address id;  // its object in the target, which the runtime's own `inspect` shows too
  std::optional<std::string> name;
  int thread = 0;  // the thread that is on its stack now, if any
  State state = State::kUnknown;
  std::optional<uint32_t> spawn_site;  // in FiberSnapshot::spawn_sites
  uint32_t stack = 0;                  // in FiberSnapshot::stacks
  std::optional<Wait> wait;
  bool is_runtimes = false;  // started by the runtime for its own ends
  bool is_yielding = false;  // running or runnable inside Fiber.yield, Thread.pass or the scheduler
  Stuck stuck = Stuck::kNo;  // a runtime sets kNeverWakes alone
  bool is_in_long_wait = false;

  // What tells whether it gets on.
  bool is_preempted = false;         // runnable only because its turn at the GVL ended
  bool takes_jobs = false;           // it is in a loop that pops a queue
  uint64_t job = 0;                  // changes when a library hands it other work
  std::optional<Duration> cpu_time;  // of a thread that is its own
};

// A queue that has items.
struct Backlog {
  uint64_t length = 0;
  uint64_t first_item = 0;
};

// A thread, with the scheduler that it runs if it has one.
struct FiberThread {
  int id = 0;  // 0 for one that has no kernel thread just now
  std::string name;
  std::string scheduler;  // "execution context DEFAULT"
  Address running;        // a fiber, or null while it is idle
  std::optional<std::vector<Address>> run_queue;
  bool holds_gvl = false;
};

// How the process of a core died.
struct Crash {
  std::string signal;              // "SIGSEGV"
  std::string last_signal;         // differs if the handler of that one raised another
  std::optional<Address> address;  // of a fault
  std::optional<int> sender;       // a pid, or 0, unless the thread brought the signal on itself
  int thread = 0;
  Address fiber;  // null if the thread was on none
  Stack stack;    // from where the signal came, with the C frames
};

struct FiberOptions {
  bool native_frames = false;  // Ruby: the C frames too
  bool reachability = true;    // look for fibers that can never wake
  std::string symbols_file;    // an unstripped twin of the executable
  RequestDetail requests = RequestDetail::kNone;
  bool serving_only = false;  // parked fibers that can serve no request may be left out
  std::function<bool(const Fiber&)> wants_locals;  // optional
};

// Every fiber of one process at one instant. Fibers share their stacks and spawn sites, so 30,000
// of them in a few places take little room.
struct FiberSnapshot {
  std::string source;               // "process 4211"
  Duration pause{};                 // over all looks
  int looks = 1;                    // of which this is the last
  std::string busy_check_left_out;  // why no fiber was checked for spinning, if none was
  std::optional<Crash> crash;
  std::vector<Fiber> fibers;
  std::vector<FiberThread> threads;
  std::vector<std::vector<Address>> deadlocks;  // each fiber waits for the next
  uint64_t maybe_blocked =
      0;  // in a single look: how many would be stuck if they stayed as they are
  std::map<Address, Backlog> backlogs;
  Serving serving;
  Duration reachability_time{};  // that this check took, and its part of the pause
  Duration reachability_pause{};
  std::string reachability_left_out;  // why no fiber was checked for never waking, if none was
  std::vector<Stack> stacks;
  std::vector<Frame> spawn_sites;
  std::string standard_library;    // its folder, with the last slash; empty if unknown
  std::vector<std::string> notes;  // what is missing from the whole answer, and why

  const Stack& stack_of(const Fiber& fiber) const { return stacks[fiber.stack]; }
  bool has_crashed(const Fiber& fiber) const {
    return crash && !crash->sender && crash->fiber == fiber.id;
  }
  const Frame* spawn_site_of(const Fiber& fiber) const {
    return fiber.spawn_site ? &spawn_sites[*fiber.spawn_site] : nullptr;
  }
};

inline bool blocks_gvl(const Fiber& fiber) {
  return fiber.wait && fiber.wait->kind == Wait::Kind::kNative;
}

bool has_verdict(const FiberSnapshot& snapshot, Fiber::Stuck verdict);

// "running", as in JSON.
std::string_view name_of(Fiber::State state);
std::string_view name_of(Wait::Kind kind);
std::string_view name_of(Fiber::Stuck reason);  // empty for kNo

}  // namespace biopsy
