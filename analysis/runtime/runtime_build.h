#pragma once

#include <optional>
#include <string>

#include "base/address.h"
#include "base/error.h"

namespace biopsy {

// The build of a runtime that a target runs.
struct RuntimeBuild {
  std::string version;  // empty if unknown
  Address code;         // anywhere in the executable or library that holds the runtime
  std::optional<Error> obstacle_to_dump;
};

}  // namespace biopsy
