#pragma once

#include <string>
#include <vector>

#include "base/finding.h"

namespace biopsy {

struct Checkup {
  std::vector<Finding> host;

  // The rest is empty without a target.
  std::string target;
  std::string runtime;
  std::string version;
  std::vector<Finding> facts;
  std::vector<Finding> commands;
};

}  // namespace biopsy
