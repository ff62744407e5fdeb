#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "target/symbols/modules.h"
#include "target/trace_relay.h"

namespace biopsy::crystal {

constexpr uint32_t kSchedSection = 2;

// The two class variables of Crystal::Tracing.
struct TracingVariables {
  std::optional<TraceRelay::Places> places;
  std::string why_not;
};

TracingVariables find_tracing_variables(const Target& target, const Modules& modules);

}  // namespace biopsy::crystal
