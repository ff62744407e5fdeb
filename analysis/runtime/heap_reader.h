#pragma once

#include <string>

#include "base/duration.h"

namespace biopsy {

// What a runtime is asked for when it dumps a target's heap, and what it answers.

struct DumpOptions {
  bool collect_first = false;
  bool free_slots_too = false;
  bool in_place = false;
  std::string symbols_file;
};

struct DumpResult {
  Duration pause{};
};

}  // namespace biopsy
