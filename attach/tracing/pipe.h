#pragma once

#include "attach/held_process.h"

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

Pipe open_pipe(const HeldProcess& process);

// Closes the ends that are still this pipe's.
void close_pipe(const HeldProcess& process, const Pipe& pipe);

}  // namespace biopsy::tracing
