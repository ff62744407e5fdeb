#pragma once

#include "ruby/profiler/places.h"
#include "ruby/profiler/scopes.h"

namespace biopsy::ruby {

// Turns the stacks of a running Ruby into a Profile's. A frame that has returned stays in memory
// and looks like any other, so each needs proof: it stood still while the stack was copied, or its
// caller is at a call of that very method or was given that very block.
class StackReader {
 public:
  struct Step {
    ControlFrame frame;
    uint64_t entry = 0;  // the word of its environment that leads to its method
    Places::Place place;
    uint64_t block = 0;  // that it can yield to
    StackId stack = kEmptyStack;
  };

  // What was last read of one thread. The outer frames that are still the same are not looked up.
  struct Trail {
    StackCopy::Extent extent;
    uint64_t epoch = 0;
    std::vector<Step> steps;
  };

  struct Reading {
    StackId stack = kEmptyStack;
    bool is_whole = false;  // or else a few innermost frames had no proof, and are left out
  };

  // `collection_count` may be null.
  StackReader(const Memory& memory, const Interpreter& ruby, const VmRoots& roots,
              Address collection_count, Profile& profile);
  StackReader(const StackReader&) = delete;

  // The interpreter notes its position at each instruction, and compiled code only before a call.
  void expect_compiled_code() { positions_are_exact_ = false; }

  // Nothing if it was torn each time. Unless `thread` is null, the fiber must be its current one.
  std::optional<Reading> read(Address context, Address thread, Trail& trail);

 private:
  std::optional<Reading> read_once(Address context, Address thread, Trail& trail);
  void follow_collector();
  void add_latest_calls(std::vector<Step>& steps);
  std::optional<Step> step_into(size_t index, const Step& caller, bool is_still);
  std::optional<Scopes::Scope> prove(const ControlFrame& frame, const Step& caller, bool is_still);
  bool may_be_left_over(const Step& innermost, const Scopes::Scope& scope,
                        const Step& caller) const;
  bool extends(StackId stack, StackId outer) const;

  const Layout& at_;
  Profile& profile_;
  Duration longest_epoch_;
  StackCopy copy_;
  Scopes scopes_;
  Places places_;
  bool positions_are_exact_ = true;
  uint64_t epoch_ = 0;
  uint64_t collections_ = 0;
  Clock::time_point epoch_start_;
};

}  // namespace biopsy::ruby
