#pragma once

#include <functional>
#include <string_view>

#include "attach/guardian/channel.h"
#include "base/budget/budgeted_writes.h"

namespace biopsy::guardian {

// Empties one of the target's pipes into a nameless file, so that the target never has to wait for
// the command.
class Spool {
 public:
  Spool(int pid, int descriptor);
  Spool(const Spool&) = delete;

  // If the target is still writing, leaves a process behind that reads to the end: a closed pipe
  // would raise SIGPIPE there.
  ~Spool();

  void fill_until_ready(const Channel& channel);
  void replay(const std::function<void(std::string_view)>& output);

 private:
  bool take_some();

  std::string buffer_;
  std::string folder_;
  Descriptor file_;
  BudgetedWrites writes_;
  Descriptor pipe_;
  int write_error_ = 0;
};

}  // namespace biopsy::guardian
