#pragma once

#include <memory>
#include <string>

#include "base/monitor.h"
#include "profile/call_timer.h"
#include "target/target.h"

namespace biopsy::ruby {

// Hooks the methods that `method` names, which must be loaded and written in Ruby. Unlike an exact
// profile, it leaves no slowdown behind.
std::unique_ptr<CallTimer> open_call_timer(Target& target, const std::string& method,
                                           Monitor& monitor);

}  // namespace biopsy::ruby
