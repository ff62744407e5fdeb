#pragma once

#include <optional>
#include <vector>

#include "base/frame.h"
#include "ruby/call_counter/agent.h"
#include "ruby/values/objects.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby::exact {

// Reads the names of the agent's functions from outside, while it has them pinned. Their strings
// and classes may still be moved by a compaction.
class FunctionNames {
 public:
  enum Care : uint8_t { kAvoidCollections, kRegardless };

  FunctionNames(const Target& target, const Interpreter& ruby, const Modules& modules);

  // Takes a short time. False if there were none left to learn.
  bool learn_some(const Agent& agent, Care care);

  bool knows(uint32_t function) const { return function < frames_.size(); }
  const Frame& frame_of(uint32_t function) const { return frames_[knows(function) ? function : 0]; }

 private:
  Frame describe(const Function& function);

  const Target& target_;
  const Interpreter& ruby_;
  const Modules& modules_;
  VmRoots roots_;
  std::vector<Frame> frames_;
};

}  // namespace biopsy::ruby::exact
