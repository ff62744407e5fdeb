#pragma once

#include <functional>
#include <optional>

#include "profile/profile.h"

namespace biopsy {

// Changes the frames of one stack, innermost first. False leaves the stack out.
using StackEdit = std::function<bool(std::vector<FrameId>& frames)>;

// `profile` with each stack edited; those that become equal are merged. Frames keep their ids.
Profile rewrite(const Profile& profile, const StackEdit& edit);

// The same in two steps, for an edit that needs frames of its own.
Profile empty_like(const Profile& profile);
Profile rewrite_into(Profile result, const Profile& profile, const StackEdit& edit);

// Which part of each stack to keep.
struct StackCut {
  size_t skipped_frames = 0;
  std::optional<size_t> most_frames;  // but always as far as the first frame of the user's code
};

Profile cut_stacks(const Profile& profile, const StackCut& cut);

}  // namespace biopsy
