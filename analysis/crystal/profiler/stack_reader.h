#pragma once

#include <memory>
#include <optional>
#include <string>

#include "crystal/profiler/collector_code.h"
#include "crystal/symbols/profile_frames.h"
#include "target/stack_tap.h"
#include "target/unwind/unwinder.h"

namespace biopsy::crystal {

// Turns copies of stacks into a profile's stacks, for the code that was loaded when it was made.
class StackReader {
 public:
  struct Stack {
    StackId id = kEmptyStack;
    bool is_whole = false;
    Address fiber_bottom;  // where it ends, if it ends as a spawned fiber's does
  };

  // Opens the executable now, since the target may be gone by the end.
  StackReader(const Target& target, const std::string& symbols_file, Profile& profile);

  Stack read(const StackTap::Sample& sample);
  StackId read_parked(const StackTop& top, const MemoryView& stack, Address bottom);

  // Whether libraries have been loaded or unloaded since. It lists the mappings, which may be slow.
  bool is_outdated() const;

  const Module& executable() const { return executable_; }
  Symbolizer& symbolizer() { return symbolizer_; }
  bool knows_collector() const { return collector_.is_known(); }

 private:
  void keep_in_own_files(Address instruction, std::vector<Frame>& frames) const;
  StackTop top_of(const StackTap::Sample& sample, const MemoryView& stack);

  const Target& target_;
  Profile& profile_;
  Modules modules_;
  const Module& executable_;
  Symbolizer symbolizer_;
  ProfileFrames frames_;
  CollectorCode collector_;
  CachedMemory code_;
  std::unique_ptr<Unwinder> unwinder_;
};

// One of those that only help the collector to mark.
bool is_marker_thread(std::string_view name);

}  // namespace biopsy::crystal
