#pragma once

#include "attach/targets/held_process.h"

// The pipe in a target that its trace goes into, for a guardian and a debugger alike.
namespace biopsy::tracing {

// It never blocks, and the target holds both ends, so it gets no SIGPIPE whoever else dies.
struct Pipe {
  int read_end = -1;
  int write_end = -1;
  uint64_t inode = 0;

  // False too if the process has closed an end itself.
  bool is_open_in(int pid) const;
};

// What there is of a pipe that is being made.
struct NewPipe {
  Address page;  // in which the kernel is about to put its descriptors
  Pipe pipe;     // once there is no such page

  Pipe read(int pid, const Memory& memory) const;
};

// `note` hears of each step before it is taken, for a guardian to undo it should we die.
Pipe open_pipe(const HeldProcess& process, const std::function<void(const NewPipe&)>& note);

// Closes the ends that are still this pipe's.
void close_pipe(const HeldProcess& process, const Pipe& pipe);

}  // namespace biopsy::tracing
