#pragma once

#include <optional>
#include <vector>

#include "attach/guardian/copy/copy_process.h"
#include "attach/guardian/copy/sandbox.h"
#include "attach/guardian/subject.h"

namespace biopsy::guardian {

// A copy has one kernel thread but the stacks and locks of all the target's. This runs any of them
// on that one, by swapping registers, and plays the kernel's part in futexes. So a lock that some
// thread held at the instant of the copy is released as it would have been, and nothing deadlocks
// for lack of its owner.
class Scheduler {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    // Throws if the work is no longer wanted.
    virtual void check() = 0;
    virtual void output(std::string_view bytes) = 0;
    // What a debugger's breakpoint covers.
    virtual std::string original_code(Address address) = 0;
  };

  Scheduler(CopyProcess& copy, const std::vector<ThreadState>& threads, Host& host);

  // As in Copy.
  uint64_t call(int thread, Address function, const std::vector<uint64_t>& arguments);
  Copy::Progress run();
  void interrupt(int thread);
  int open_output();

 private:
  struct Context {
    enum class State { kRunnable, kYielded, kWaitsOnFutex, kBlocked, kEnded, kTrapped, kReturned };

    int id;
    Registers registers;  // as on entering the system call, while it waits or is blocked
    std::string vector_registers;
    State state = State::kRunnable;
    Caller caller = Caller::kProgram;
    Address futex;

    bool can_run() const { return state == State::kRunnable; }
  };

  Context& context_of(int thread);
  bool run_others_once();
  bool release_lock_of_ended_thread();
  void wake(Address futex);
  void run_slice(Context& context);
  bool on_system_call(Context& context);
  Ruling decide(const Context& context, const machine::SystemCall& call);
  bool on_signal(Context& context, int signal);

  CopyProcess& copy_;
  const Tracee& tracee_;
  Host& host_;
  std::vector<Context> contexts_;
  std::optional<uint64_t> output_descriptor_;
  std::string output_;  // kept, since fresh memory for each piece costs more than reading it
  size_t locks_left_held_ = 0;  // at most, by threads that have ended
  bool trap_is_armed_ = false;
};

}  // namespace biopsy::guardian
