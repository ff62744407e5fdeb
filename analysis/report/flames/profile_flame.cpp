#include "report/flames/profile_flame.h"

#include <algorithm>

namespace biopsy {

std::vector<FlameGraph::Box> flame_boxes(const Profile& profile, size_t measure,
                                         const LabelBox& label) {
  // Rounded before they are summed, so that no box is narrower than those inside it.
  std::vector<uint64_t> weights(profile.stack_count());
  std::vector<std::vector<StackId>> callees(profile.stack_count());
  for (StackId stack = profile.stack_count(); stack-- > 0;) {
    weights[stack] += rounded(profile.values(stack)[measure]);
    if (stack == kEmptyStack || weights[stack] == 0) continue;
    weights[profile.caller_of(stack)] += weights[stack];
    callees[profile.caller_of(stack)].push_back(stack);
  }

  std::vector<FlameGraph::Box> boxes;
  std::vector<std::pair<StackId, uint32_t>> pending{{kEmptyStack, 0}};
  while (!pending.empty()) {
    const auto [stack, depth] = pending.back();
    pending.pop_back();
    boxes.push_back({.depth = depth, .weight = weights[stack], .name = "all"});
    if (stack != kEmptyStack) label(stack, boxes.back());
    std::stable_sort(callees[stack].begin(), callees[stack].end(),
                     [&](StackId a, StackId b) { return weights[a] < weights[b]; });
    for (const StackId callee : callees[stack]) pending.emplace_back(callee, depth + 1);
  }
  return boxes;
}

}  // namespace biopsy
