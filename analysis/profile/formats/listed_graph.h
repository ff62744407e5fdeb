#pragma once

#include <vector>

#include "profile/recording.h"

namespace biopsy {

// Makes a recording of a file that lists functions and calls, and has no stacks.
//
// Such a file may list several functions of one name in one file, and nothing tells what their
// total is together. So those on different lines stay apart, as "__init__:12". The rest are merged.
class ListedGraph {
 public:
  uint32_t add_function(CallGraph::Function function);
  const CallGraph::Function& function(uint32_t index) const { return listed_.functions[index]; }
  void add_call(const CallGraph::Call& call) { listed_.calls.push_back(call); }

  Recording finish(const Measure& measure) &&;

 private:
  void tell_namesakes_apart();
  CallGraph merged() const;

  CallGraph listed_;
};

}  // namespace biopsy
