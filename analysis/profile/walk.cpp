#include "profile/walk.h"

namespace biopsy {

void walk_stacks(const Profile& profile, const std::function<void(StackId)>& enter,
                 const std::function<void(StackId)>& leave) {
  std::vector<StackId> first_callee(profile.stack_count());
  std::vector<StackId> next_sibling(profile.stack_count());
  for (StackId stack = profile.stack_count(); --stack > 0;) {
    next_sibling[stack] = first_callee[profile.caller_of(stack)];
    first_callee[profile.caller_of(stack)] = stack;
  }
  for (StackId stack = first_callee[kEmptyStack]; stack != kEmptyStack;) {
    enter(stack);
    if (first_callee[stack] != kEmptyStack) {
      stack = first_callee[stack];
      continue;
    }
    for (; stack != kEmptyStack; stack = profile.caller_of(stack)) {
      leave(stack);
      if (next_sibling[stack] != kEmptyStack) break;
    }
    stack = next_sibling[stack];
  }
}

}  // namespace biopsy
