#pragma once

#include <memory>
#include <string>

#include "fibers/cpu_time/probe.h"
#include "target/target.h"

namespace biopsy::ruby {

// Samples which threads and fibers run, by reads alone. Ruby needs no file of symbols.
std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                         Monitor& monitor);

}  // namespace biopsy::ruby
