#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "crystal/symbols/symbolizer.h"
#include "profile/profile.h"

namespace biopsy::crystal {

// Turns instructions into the frames of one profile, each instruction once.
class ProfileFrames {
 public:
  // May change the frames of one instruction.
  using Revise = std::function<void(Address, std::vector<Frame>&)>;

  ProfileFrames(Profile& profile, Symbolizer& symbolizer, Revise revise = {})
      : profile_(profile), symbolizer_(symbolizer), revise_(std::move(revise)) {}

  // Both are innermost first. Unless the stack is whole, it ends in kUnknownCallersFrame.
  std::vector<FrameId> of(std::span<const Address> instructions, bool is_whole);

 private:
  Profile& profile_;
  Symbolizer& symbolizer_;
  Revise revise_;
  std::unordered_map<Address, std::vector<FrameId>> interned_;
};

}  // namespace biopsy::crystal
