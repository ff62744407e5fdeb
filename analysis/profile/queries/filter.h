#pragma once

#include <functional>

#include "profile/recording.h"

namespace biopsy {

struct ProfileFilter {
  enum class Split : uint8_t { kNone, kProcess, kThread, kFiber, kRequest };

  std::string focus;  // only what runs under this function, which becomes the outermost frame
  bool without_collector = false;
  Split split = Split::kNone;
};

// Applies the focus and leaves out the collector. A focus that matches nothing leaves a note.
void narrow(Recording& recording, const ProfileFilter& filter);

// "fiber worker 3"
std::string label_of(const Owner& owner, ProfileFilter::Split split);

// `profile` with each stack under one more frame, its owner's label.
Profile under_owners(const Profile& profile, ProfileFilter::Split split);

// Only the samples for which `keeps` holds. Their owner is empty where the profile has none.
Profile only(const Profile& profile, const std::function<bool(StackId, const Owner&)>& keeps);

// Without lines, so that a function is one frame. If `inverted`, the innermost comes outermost.
Profile by_function(const Profile& profile, bool inverted);

}  // namespace biopsy
