#pragma once

#include <map>

#include "attach/agent/plant.h"
#include "attach/guardian/stopped_process.h"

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

Pipe open_pipe(const agent::HeldProcess& process);

// Closes the ends that are still this pipe's.
void close_pipe(const agent::HeldProcess& process, const Pipe& pipe);

// The same, for whoever traces the process itself.
Pipe open_pipe_in(const guardian::StoppedProcess& stopped, const guardian::Subject& subject);
void close_pipe_in(const guardian::StoppedProcess& stopped, const guardian::Subject& subject,
                   const Pipe& pipe);

// A thread may have fetched a descriptor's number and not yet written to it. Were it closed then,
// the line could land in whatever is opened next. Make this once the number can no longer be
// fetched.
class LateWriters {
 public:
  LateWriters(int pid, int descriptor);

  // Whether none of the stopped threads can be one.
  bool are_gone(const std::vector<Thread>& threads, const Memory& memory) const;

 private:
  bool may_be_one(const Thread& thread, const Memory& memory) const;

  uint32_t descriptor_;
  std::map<int, Duration> time_run_;  // by thread
};

}  // namespace biopsy::tracing
