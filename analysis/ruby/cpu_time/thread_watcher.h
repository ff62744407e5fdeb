#pragma once

#include <map>
#include <unordered_map>

#include "ruby/cpu_time/collector_places.h"
#include "ruby/cpu_time/prefetched_memory.h"
#include "ruby/fibers/sample.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// What tells a fiber from an earlier one at its address.
struct FiberIdentity {
  Address id;       // as `fibers` shows it
  Address address;  // of its C struct
  Address context;  // its execution context, which leads to its frames
  Address thread;
  Address proc;
  Address code;         // of the proc's block
  uint64_t serial = 0;  // from Ruby 4.0 on
  bool is_root = false;

  bool operator==(const FiberIdentity&) const = default;
};

// Nothing unless the fiber and its thread point at each other.
std::optional<FiberIdentity> identify_fiber(const Objects& objects, Address thread, Address fiber,
                                            bool is_root);

// Also its thread pointer. Null for an M:N thread that is parked.
Address pthread_of(const Objects& objects, Address thread);

struct WatchedThread {
  enum class State : uint8_t {
    kUnknown,
    kRunning,     // it holds its Ractor's GVL
    kRunnable,    // it waits for the GVL or, under M:N, for a kernel thread
    kOutsideGvl,  // in C code, which may compute or be blocked
    kWaiting,
  };

  uint64_t number = 0;  // never given twice, though addresses are
  Address address;
  Address object;
  Address name;  // a String, or nil
  bool is_main = false;
  State state = State::kUnknown;
  int kernel_id = 0;  // in the target's PID namespace; 0 if unknown, or parked under M:N
  FiberIdentity fiber;
  uint64_t fiber_number = 0;  // never given twice; 0 while its fiber is unknown
};

// Follows the threads of a Ruby that runs, with no stop and two system calls a look, and a few more
// after a switch. Whoever holds a GVL is read at each look; the others less often if they are many.
class ThreadWatcher {
 public:
  ThreadWatcher(const Target& target, const Interpreter& ruby, const VmRoots& roots);
  ThreadWatcher(const ThreadWatcher&) = delete;

  // False if the process cannot be read, as after its exit. Every state is then unknown.
  bool look();

  // By address. A thread that has ended is gone.
  const std::map<Address, WatchedThread>& threads() const { return threads_; }

  bool knows_collector() const { return static_cast<bool>(collector_.flag); }

  // Where the collector counts its runs; null if unknown.
  Address collection_count() const { return collector_.count; }

  // Then every running thread collects, or waits for the one that does. Objects may be moving.
  bool is_collecting() const { return is_collecting_; }

  // Reads it afresh. If so, what was read through it since the look was its own.
  bool still_exists(const FiberIdentity& fiber) const;

 private:
  struct KnownFiber {
    FiberIdentity identity;
    uint64_t thread_number = 0;
    uint64_t number = 0;
  };

  void survey();
  bool read_holders();
  WatchedThread& update(const Objects& objects, const SampledThread& sampled);
  void follow_fiber(const Objects& objects, const SampledThread& sampled, WatchedThread& thread);
  int kernel_id_of(const Objects& objects, Address thread) const;

  const Memory& memory_;
  Layout at_;
  Address vm_;
  CollectorPlaces collector_;
  std::optional<uint32_t> kernel_id_offset_;

  PrefetchedMemory for_survey_;
  PrefetchedMemory for_holders_;
  size_t looks_since_survey_ = 0;
  uint64_t last_number_ = 0;
  bool is_collecting_ = false;
  std::map<Address, WatchedThread> threads_;
  std::vector<Address> holders_;
  std::unordered_map<Address, KnownFiber> fibers_;
};

}  // namespace biopsy::ruby
