#pragma once

#include <string>

#include "support/process.h"

namespace biopsy::test {

// tests/programs/holder.rb, running and ready.
class RubyHolder : public Process {
 public:
  // `ruby` is the words that start the interpreter.
  explicit RubyHolder(const std::string& state, Words ruby = {"/usr/bin/ruby"});

  // Checks that it still answers, noticed nothing, and has no child, thread or descriptor of ours.
  void check_undisturbed();

 private:
  std::string state_;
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
