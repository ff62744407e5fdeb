#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tracing.h"

namespace biopsy {

class Monitor;
class Target;

struct TracingRequest {
  std::vector<std::string> sections;  // as typed; none for the runtime's default
  std::string to;  // an absolute path of ours; empty for the runtime's own choice
  bool may_replace_file = false;
  std::optional<Duration> lasts;
  std::optional<uint64_t> max_bytes;
};

// A runtime's own tracing, switched from outside. Each gives the status that it leaves; that of
// off() names the output that has just ended. What a runtime cannot obey is a UsageError.
struct TracingSwitch {
  TracingStatus (*status)(Target&, Monitor&);
  TracingStatus (*on)(Target&, const TracingRequest&, Monitor&);
  TracingStatus (*off)(Target&, Monitor&);
};

}  // namespace biopsy
