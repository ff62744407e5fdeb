#pragma once

#include "findings/inspected_value.h"
#include "target/target.h"

namespace biopsy::crystal {

InspectedValue inspect_value(const Target& target, const std::string& what,
                             const InspectOptions& options, Monitor& monitor);

}  // namespace biopsy::crystal
