#pragma once

#include "commands/cluster.h"

namespace biopsy {

// `heap summary` and `heap types` with --children. Only one heap is in memory at a time.
std::unique_ptr<Report> survey_heaps(Invocation& invocation);

}  // namespace biopsy
