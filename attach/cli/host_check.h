#pragma once

#include <string>
#include <vector>

#include "base/finding.h"

namespace biopsy {

// What this machine and our own privileges allow. `proc_folder` is where /proc is read.
std::vector<Finding> examine_host(const std::string& proc_folder = "/proc");

}  // namespace biopsy
