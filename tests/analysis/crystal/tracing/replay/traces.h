#pragma once

#include <string>

#include "fibers/cpu_time/usage.h"

namespace biopsy::test {

// Through TraceReader, in chunks of that size.
Usage usage_of(std::string_view trace, size_t chunk = std::string_view::npos);

// Through read_trace.
Usage usage_of_file(const std::string& path);

// Throws unless exactly one fiber has the name.
const FiberUsage& fiber_named(const Usage& usage, const std::string& name);

// Every figure, to compare two readings.
std::string describe(const Usage& usage);

}  // namespace biopsy::test
