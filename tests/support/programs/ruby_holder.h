#pragma once

#include <string>

#include "support/process.h"

namespace biopsy::test {

// tests/programs/holder.rb, running and ready.
class RubyHolder : public Process {
 public:
  // `ruby` is the words that start the interpreter.
  explicit RubyHolder(const std::string& state, const Words& ruby = {"/usr/bin/ruby"});

  // Checks that it still answers, noticed nothing, and has no child, thread or descriptor of ours.
  void check_undisturbed();

  // For a Ruby whose own native threads come and go.
  void let_threads_vary() { threads_vary_ = true; }

  // Waits until it has as many threads as at first, unless they vary.
  void await_first_threads() const;

 private:
  bool threads_vary_;
  size_t threads_ = 0;
  size_t descriptors_ = 0;
};

// Checks that a heap summary counts exactly what holder.rb holds.
void check_holdings(const Json& summary);

// The pids whose parent is `pid`, zombies too.
std::vector<int> children_of(int pid);

// A field of /proc/PID/status, or "" if there is no such process.
std::string status_of(int pid, const std::string& key);

}  // namespace biopsy::test
