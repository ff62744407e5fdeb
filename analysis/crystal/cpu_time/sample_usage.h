#pragma once

#include <memory>
#include <string>

#include "fibers/cpu_time/probe.h"
#include "target/target.h"

namespace biopsy::crystal {

// Finds which fiber has which thread by looking from outside: no stop, no write, no symbols.
std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                         Monitor& monitor);

}  // namespace biopsy::crystal
