#pragma once

#include <string>

namespace biopsy {

// One line of a check-up.
struct Finding {
  std::string topic;
  bool is_fine = true;
  std::string detail;
  std::string fix;
};

}  // namespace biopsy
