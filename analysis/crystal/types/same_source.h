#pragma once

#include <string>

#include "crystal/types/survey.h"

namespace biopsy::crystal {

struct Build {
  const Image& image;
  const Survey& survey;
};

// Why the type ids of `other` cannot be trusted to be those of `running`; empty if they can.
std::string find_mismatch(const Build& running, const Build& other);

}  // namespace biopsy::crystal
