#pragma once

#include <algorithm>
#include <vector>

#include "ruby/vm/layout.h"
#include "target/memory/memory.h"

namespace biopsy::ruby {

struct ControlFrame {
  Address pc;
  Address iseq;
  Address self;
  Address environment;

  bool operator==(const ControlFrame&) const = default;
};

// A fiber's VM stack, taken in one system call while it runs. Values grow from the stack's start
// and control frames from its end. The frames are copied three times, around the values, so those
// that are the same each time were there throughout. Twice is too easily a loop's coincidence.
class StackCopy {
 public:
  // Where a stack was and how much of it was in use, which saves a system call the next time.
  struct Extent {
    Address start;
    uint64_t bytes = 0;
    uint64_t frame_bytes = 0;
    uint64_t value_bytes = 0;
  };

  // `collection_count` may be null.
  StackCopy(const Memory& memory, const Layout& layout, Address collection_count)
      : memory_(memory), at_(layout), collection_count_(collection_count) {}

  // False if it cannot be read, or if `thread` is not null and is on another fiber.
  bool take(Address context, Address thread, Extent& extent);

  // Frames are counted from the outermost.
  size_t depth() const { return depth_; }

  // With those past the innermost that were copied too: they have returned, or are being called.
  size_t frames_copied() const {
    return std::max<size_t>(frames_.size() * 8 / at_.frame_bytes, 1) - 1;
  }

  ControlFrame frame(size_t index) const { return frame_in(frames_, index); }

  // Whether it was there throughout, and whether it was also at the same instruction.
  bool stayed(size_t index) const;
  bool stood_still(size_t index) const;

  bool contains(Address address) const { return address - extent_.start < extent_.bytes; }

  // Of the values or the frames; zero if it was not copied.
  uint64_t word(Address address) const;

  // How many collections had started by the end.
  uint64_t collections() const { return collections_; }

 private:
  enum class Outcome : uint8_t { kTaken, kLarger, kFailed };

  Outcome try_take(Address context, Address thread, Extent& extent);
  ControlFrame frame_in(const std::vector<uint64_t>& words, size_t index) const;
  uint64_t value_bytes_in_use() const;

  const Memory& memory_;
  const Layout& at_;
  Address collection_count_;

  Extent extent_;  // as it was copied
  std::vector<uint64_t> header_;
  std::vector<uint64_t> earlier_frames_;
  std::vector<uint64_t> values_;
  std::vector<uint64_t> frames_;
  std::vector<uint64_t> later_frames_;
  size_t least_depth_ = 0;  // of the three
  size_t depth_ = 0;
  uint64_t collections_ = 0;
};

}  // namespace biopsy::ruby
