#pragma once

#include <string>
#include <vector>

// The guardian and the relay are the biopsy program under another name, in a session of its own.
namespace biopsy {

constexpr int kFirstPassedDescriptor = 3;

struct Detached {
  std::vector<std::string> words;  // the first is its name
  std::vector<int> descriptors;    // it gets them in order, from kFirstPassedDescriptor on

  // Only for one that goes with the command, since our reader waits for the end of that stream.
  bool shares_standard_error = false;
};

// Gives its pid.
int start_detached(const std::string& executable, const Detached& detached);

// Gives its wait status, or 0 if a debugger has reaped it first.
int wait_for_detached(int pid);

// For the start of its main(). Blocks every signal: it looks for those that it wants.
void become_detached(const char* name);

}  // namespace biopsy
