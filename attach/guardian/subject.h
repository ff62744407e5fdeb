#pragma once

#include <tuple>

#include "target/target.h"

namespace biopsy::guardian {

// The process that a request is about.
struct Subject {
  int pid = 0;
  Safeguards safeguards;
  Address stub;  // where there is room for it, in requests that run it

  // After this long the guardian lets the process go, whatever the command is doing.
  Duration longest_stop() const { return safeguards.max_pause + std::chrono::seconds(2); }
};

// All that it takes to carry a thread on in a copy.
struct ThreadState {
  Thread thread;
  std::string vector_registers;

  static auto fields(auto& it) { return std::tie(it.thread, it.vector_registers); }
};

}  // namespace biopsy::guardian
