#pragma once

#include "crystal/gc/roots.h"
#include "target/memory/capture.h"

namespace biopsy::crystal::gc {

// The heap, the globals and the used part of every stack, read during one stop. It takes the place
// of a copy where there are many fibers, since the kernel is slow to clone a mapping for each.
//
// Two things are read later, from the running process: code and constants, and all but the first
// page of a large object that holds no pointers.
class HeapCapture : public Memory {
 public:
  // Looks at the running process to see how much there is to read. All must outlive this.
  HeapCapture(Target& target, const Modules& modules, const Layout& layout);

  Duration expected_pause() const { return expected_pause_; }

  // Throws Unsafe if it would take too long or too much memory.
  void check() const;

  // Checks, makes the stop, once, and adds its length to `pause` even if it was in vain.
  void take(Duration& pause, Monitor& monitor);

  const std::vector<Thread>& threads() const { return sample_.threads; }

  size_t read_some(Address address, std::span<std::byte> into) const override;

 private:
  using Stretches = std::vector<Capture::Stretch>;

  Stretches blocks_in_use(const Memory& memory);
  size_t room_bytes() const;
  void read_stopped();
  uint64_t lasting_bytes_at(Address address) const;

  Target& target_;
  const Modules& modules_;
  const Layout& layout_;
  Tables tables_;
  FiberSample sample_;
  Stretches bookkeeping_;  // the collector's tables, and malloc's arenas
  size_t blocks_ = 0;
  uint64_t expected_bytes_ = 0;
  Duration expected_pause_{};
  std::vector<Extent> left_out_;  // of pointer-free objects, in address order
  std::unique_ptr<std::byte[]> room_;
  std::optional<Capture> capture_;
};

}  // namespace biopsy::crystal::gc
