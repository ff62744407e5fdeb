#include "crystal/symbols/profile_frames.h"

#include "profile/recording.h"

namespace biopsy::crystal {

std::vector<FrameId> ProfileFrames::of(std::span<const Address> instructions, bool is_whole) {
  std::vector<FrameId> frames;
  frames.reserve(2 * instructions.size());
  for (const Address instruction : instructions) {
    std::vector<FrameId>& here = interned_[instruction];
    if (here.empty()) {
      std::vector<Frame> found = symbolizer_.frames_at(instruction);
      if (revise_) revise_(instruction, found);
      for (const Frame& frame : found) here.push_back(profile_.intern(frame));
    }
    frames.insert(frames.end(), here.begin(), here.end());
  }
  if (!is_whole) frames.push_back(profile_.intern(kUnknownCallersFrame));
  return frames;
}

}  // namespace biopsy::crystal
