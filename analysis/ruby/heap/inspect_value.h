#pragma once

#include "findings/inspected_value.h"
#include "target/target.h"

namespace biopsy::ruby {

InspectedValue inspect_value(const Target& target, const std::string& name,
                             const InspectOptions& options, Monitor& monitor);

}  // namespace biopsy::ruby
