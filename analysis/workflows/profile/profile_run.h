#pragma once

#include <functional>

#include "commands/cli/invocation.h"
#include "workflows/profile/profilers.h"

namespace biopsy {

struct ProfileRun {
  ProfilePlan plan;
  std::optional<Duration> duration;  // none: until Ctrl-C or the target's exit
  bool with_children = false;
  std::function<void(const Recording&)> show_so_far;  // optional; about once a second
  std::function<void()> meanwhile;                    // optional; several times a second
  Target* target = nullptr;                           // optional; in place of the invocation's
};

// Profiles the invocation's target, through any exec, and what it starts if it is only a wrapper.
Recording record_profile(Invocation& invocation, const ProfileRun& run);

}  // namespace biopsy
