#pragma once

#include <functional>

#include "profile/profile.h"

namespace biopsy {

// Visits every stack but the empty one: `enter` before the stacks that extend it, and `leave`
// after them. It does not recurse, since a file may hold a stack of any depth.
void walk_stacks(const Profile& profile, const std::function<void(StackId)>& enter,
                 const std::function<void(StackId)>& leave);

}  // namespace biopsy
