#pragma once

#include <functional>

#include "profile/profile.h"
#include "report/flames/flame_graph.h"

namespace biopsy {

// Fills in a box's name, detail and group.
using LabelBox = std::function<void(StackId stack, FlameGraph::Box& box)>;

// The boxes of a flame graph of one measure, the widest sibling first. The whole is named "all".
std::vector<FlameGraph::Box> flame_boxes(const Profile& profile, size_t measure,
                                         const LabelBox& label);

}  // namespace biopsy
