#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "crystal/cpu_time/fiber_identity.h"
#include "crystal/gc/counters.h"
#include "crystal/values/object.h"
#include "target/kernel_threads.h"

namespace biopsy::crystal {

// What one thread was doing at one look.
struct ThreadSight {
  enum class Doing : uint8_t {
    kUnknown,     // it changed while it was read
    kFiber,       // runs it, or is held by its system call
    kIdle,        // waits for events or looks for work
    kCollecting,  // marks, or is held while another thread does
    kStopped,     // by a debugger or a signal
  };

  int id = 0;  // the kernel's
  std::string name;
  Doing doing = Doing::kUnknown;
  FiberIdentity fiber;      // the one whose stack it is on, unless it is unknown
  bool is_blocked = false;  // in the kernel, so it uses no CPU

  // The waits for a CPU that have ended since the last look. They may have begun before it.
  Duration waited_for_cpu{};
};

// Which fiber is on which kernel thread now, by reads alone. Leaves out the runtime's monitor
// thread and the collector's helpers, which never run a fiber.
class ThreadWatch {
 public:
  // Throws for a target that is not live, or whose threads cannot be found.
  ThreadWatch(const Target& target, const Modules& modules, const Layout& layout);

  // May be called on any one thread. Throws if the target has exited.
  std::vector<ThreadSight> look();

  // Or else a collection looks like the work of the fiber that set it off.
  bool knows_collector() const { return collector_.has_value(); }

 private:
  struct Watched {
    std::unique_ptr<KernelThread> kernel;
    std::optional<KernelThread::Turns> turns;
    ThreadSight last;
  };

  int own_id_of(const Object& thread) const;
  Address current_fiber(const Object& thread) const;
  bool is_marking() const;
  bool is_idle(const Object& thread, const FiberIdentity& fiber, KernelThread::State state) const;
  void update(Watched& watched, Address thread) const;
  ThreadSight read_sight(const Watched& watched, Address address) const;

  const Target& target_;
  const KernelThreads& kernel_;
  Layout layout_;
  ThreadLayout threads_;
  uint32_t handle_offset_ = 0;  // of the pthread_t in a Thread
  uint32_t id_offset_ = 0;      // of the kernel's id in what that points at
  Address loop_proc_;           // the block of the fibers in which schedulers look for work
  std::optional<gc::CounterPlaces> collector_;
  std::map<int, Watched> watched_;  // by the id that the process sees
};

}  // namespace biopsy::crystal
