#pragma once

#include <vector>

#include "attach/arch/machine.h"
#include "attach/guardian/ptrace/tracee.h"
#include "attach/targets/stub.h"
#include "target/memory/mapping.h"

namespace biopsy::guardian {

// The child that the stub made: adopted, cut off from the world, and killed when this goes.
class CopyProcess {
 public:
  CopyProcess(int target_pid, const Safeguards& safeguards, StubResult made);
  CopyProcess(const CopyProcess&) = delete;
  ~CopyProcess() { end(); }

  // Kills it, and returns once the target has neither it nor its zombie.
  void end();

  const Tracee& tracee() const { return tracee_; }

  // Makes a system call of our own in the copy. It leaves the registers changed.
  int64_t perform(const machine::SystemCall& call);

  // Waits for a system call that was just resumed to reach its next stop.
  void await_system_call_stop();

  // After a call's exit: goes on to a stop in which all registers can be read and set.
  void leave_system_call_stop();

  // Memory that the target shares with others is read-only here.
  bool overlaps_shared_memory(Address start, uint64_t bytes) const;

  // After a write to such memory: gives the copy its own page there. False for any other address.
  bool unshare_page(Address address);

  // Throws, saying why the copy has died.
  [[noreturn]] void report_death(int signal) const;

 private:
  void adopt();
  void isolate();
  bool has_target_execed() const;
  void let_parent_have_it();
  void see_reaper_out() const;
  void reap_in_new_program();

  int target_pid_;
  Safeguards safeguards_;
  StubResult made_;
  std::string program_;  // that the target ran
  Tracee tracee_;
  bool seized_ = false;
  bool has_ended_ = false;
  bool is_in_system_call_ = false;
  Address system_call_instruction_;
  std::vector<Mapping> shared_;
};

}  // namespace biopsy::guardian
