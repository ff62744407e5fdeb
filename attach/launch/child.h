#pragma once

#include <atomic>
#include <optional>

#include "attach/launch/start_barrier.h"
#include "commands/cli/front_end.h"

namespace biopsy {

// The life of a program that we start, and of its memory holder: a sibling that does nothing but
// share its memory, which can so be read after the program has exited. Neither is reaped until this
// goes, so their pids stay theirs.
class Child {
 public:
  // Returns once the program waits at its barrier. `monitor` must outlive this.
  Child(const Program& program, Monitor& monitor);
  Child(const Child&) = delete;
  ~Child() { end(); }

  int pid() const { return pid_; }
  int holder() const { return holder_; }

  void release() { barrier_socket_ = {}; }

  std::optional<int> exit_status() const;
  bool has_execed() const;

  // False if it still runs after that long.
  bool await_exit(Duration patience) const;

 private:
  void require_64_bits(const std::string& name) const;
  void await_arrival(const std::string& name);
  void end();

  Monitor& monitor_;
  int pid_ = 0;
  int holder_ = 0;
  Descriptor barrier_socket_;
  Descriptor lease_;
  StartBarrier barrier_;
  mutable std::atomic<bool> has_execed_ = false;
};

}  // namespace biopsy
