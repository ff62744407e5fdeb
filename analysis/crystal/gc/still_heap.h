#pragma once

#include <memory>

#include "crystal/gc/blocks.h"
#include "crystal/gc/roots.h"

namespace biopsy::crystal::gc {

class HeapCapture;

// A Crystal program's heap, fibers and roots at one instant. A running process stands still only
// while it is copied or captured, and again if that caught the runtime in mid-change. A core, or a
// process that a debugger holds, is read where it is.
class StillHeap {
 public:
  // The target must outlive this.
  StillHeap(Target& target, Monitor& monitor);
  ~StillHeap();

  // The constructor's checks, and its choice. `check_copy` gives a copy's pause, or refuses it.
  struct Plan {
    bool is_copy = true;
    Duration expected_pause{};
  };
  static Plan plan(Target& target, const std::function<Duration()>& check_copy);

  // The memory of that instant, with the target's files and mappings.
  Target& memory() const { return *memory_; }

  const Modules& modules() const { return *modules_; }
  const Layout& layout() const { return layout_; }
  const Blocks& blocks() const { return *blocks_; }
  const FiberSample& sample() const { return sample_; }

  // What find_roots() gives.
  const std::vector<Area>& roots() const { return roots_; }

  // How long the target stood still on our account.
  Duration pause() const { return pause_; }

  // Whether the process made a copy of itself, rather than only being read.
  bool is_copy() const { return copy_ != nullptr; }

 private:
  void freeze(Target& target, Monitor& monitor);
  void read(Monitor& monitor);

  std::optional<Modules> running_modules_;
  std::unique_ptr<Copy> copy_;
  std::unique_ptr<HeapCapture> capture_;
  std::unique_ptr<Target> frozen_;
  Target* memory_;
  std::optional<Modules> modules_;
  Layout layout_;
  FiberSample sample_;
  std::optional<Blocks> blocks_;
  std::vector<Area> roots_;
  Duration pause_{};
};

}  // namespace biopsy::crystal::gc
