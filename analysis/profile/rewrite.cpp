#include "profile/rewrite.h"

#include <algorithm>

namespace biopsy {

Profile empty_like(const Profile& profile) {
  Profile result(profile.measures());
  result.duration = profile.duration;
  for (FrameId id = 0; id < profile.frame_count(); ++id) result.intern(profile.frame(id));
  for (OwnerId id = 0; id < profile.owner_count(); ++id) result.intern_owner(profile.owner(id));
  return result;
}

Profile rewrite(const Profile& profile, const StackEdit& edit) {
  return rewrite_into(empty_like(profile), profile, edit);
}

Profile rewrite_into(Profile result, const Profile& profile, const StackEdit& edit) {
  const Profile::Shares& shares = profile.shares();
  for (const StackId stack : profile.weighted_stacks()) {
    std::vector<FrameId> frames = profile.frames_of(stack);
    if (!edit(frames)) continue;
    const StackId edited = result.stack_of(frames);
    const std::span<const double> values = profile.values(stack);
    for (size_t measure = shares.empty() ? 0 : 1; measure < values.size(); ++measure) {
      result.add(edited, measure, values[measure]);
    }
    for (auto share = shares.lower_bound({stack, 0});
         share != shares.end() && share->first.first == stack; ++share) {
      result.add_owned(share->first.second, edited, share->second);
    }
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
