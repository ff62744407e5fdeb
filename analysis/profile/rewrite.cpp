#include "profile/rewrite.h"

#include <algorithm>

namespace biopsy {

Profile rewrite(const Profile& profile, const StackEdit& edit) {
  Profile result(profile.measures());
  result.duration = profile.duration;
  for (FrameId id = 0; id < profile.frame_count(); ++id) result.intern(profile.frame(id));
  for (const StackId stack : profile.weighted_stacks()) {
    std::vector<FrameId> frames = profile.frames_of(stack);
    if (edit(frames)) result.add(result.stack_of(frames), profile.values(stack));
  }
  return result;
}

Profile cut_stacks(const Profile& profile, const StackCut& cut) {
  const auto is_users = [&](FrameId id) {
    return profile.frame(id).origin == Frame::Origin::kUser;
  };
  return rewrite(profile, [&](std::vector<FrameId>& frames) {
    const auto skipped = static_cast<ptrdiff_t>(std::min(cut.skipped_frames, frames.size()));
    frames.erase(frames.begin(), frames.begin() + skipped);
    if (!cut.most_frames) return true;
    const auto users = std::find_if(frames.begin(), frames.end(), is_users);
    const size_t needed = users == frames.end() ? 0 : users - frames.begin() + 1;
    frames.resize(std::min(frames.size(), std::max(*cut.most_frames, needed)));
    return true;
  });
}

}  // namespace biopsy
