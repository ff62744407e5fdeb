#pragma once

#include <string>

#include "base/io/descriptor.h"

// Opens what a trace is written to.
namespace biopsy::tracing {

// Throws if open_output() would refuse to replace it.
void check_output(const std::string& path, bool may_replace);

// A new file of mode 0600, or a pipe or device that is there.
Descriptor open_output(const std::string& path, bool may_replace);

// What a descriptor of the process leads to, in whatever namespace.
Descriptor borrow_output(int pid, int descriptor);

}  // namespace biopsy::tracing
