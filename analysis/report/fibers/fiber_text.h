#pragma once

#include <string>

#include "fibers/groups.h"
#include "report/render/document.h"

// How fibers are put into words, for the listing and for the watch.
namespace biopsy {

// Its name, else its id.
std::string label_of(const Fiber& fiber);

// "1 running, 9 waiting"
std::string count_states(const FiberGroup& fibers);

// "Worker 1, Worker 2, client (500), and 20 more"
std::string describe_names(const FiberGroup& group);

// Keeps both ends of a long stack. `advice` says where the rest is.
void cut_middle(std::vector<Line>& stack, std::string_view advice);

// The verdict, the counts, and what was not checked.
Paragraph summarize_fibers(const FiberSnapshot& snapshot);

}  // namespace biopsy
