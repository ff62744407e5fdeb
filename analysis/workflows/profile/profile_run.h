#pragma once

#include <functional>

#include "workflows/context.h"
#include "workflows/profile/profilers.h"

namespace biopsy {

struct ProfileRun {
  ProfilePlan plan;
  std::optional<Duration> duration;  // none: until Ctrl-C or the target's exit
  bool with_children = false;
  bool is_started_by_us = false;
  std::function<void(const Recording&)> show_so_far;  // optional; about once a second
  std::function<void()> meanwhile;                    // optional; several times a second
  Target* target = nullptr;                           // optional; in place of the command's
};

// Profiles the command's target, through any exec, and what it starts if it is only a wrapper.
Recording record_profile(WorkflowContext& context, const ProfileRun& run);

}  // namespace biopsy
