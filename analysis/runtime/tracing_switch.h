#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tracing.h"
#include "runtime/runtime.h"

namespace biopsy {

struct TracingRequest {
  std::vector<std::string> sections;  // as typed; none for the runtime's default
  std::string to;  // an absolute path of ours; empty for the runtime's own choice
  bool may_replace_file = false;
  std::optional<Duration> lasts;
  std::optional<uint64_t> max_bytes;
};

// What tracing keeps in the process. The addresses hold in its forks too.
struct TracingLoad {
  Address entries;  // their number
  uint64_t bytes_each = 0;

  // While this word holds `idle` in place of `active`, no entry is added. Null if there is none.
  Address recorder;
  Address active;
  Address idle;
};

// A runtime's own tracing, switched from outside. Each gives the status that it leaves; that of
// off() names the output that has just ended. What a runtime cannot obey is a UsageError.
struct TracingSwitch : AbilityTexts {
  static constexpr std::string_view kJob = "switch its tracing";
  virtual ~TracingSwitch() = default;

  virtual TracingStatus tracing_status(Target&, Monitor&) const = 0;
  virtual TracingStatus tracing_on(Target&, const TracingRequest&, Monitor&) const = 0;
  virtual TracingStatus tracing_off(Target&, Monitor&) const = 0;

  virtual std::optional<TracingLoad> tracing_load(const Target&) const { return std::nullopt; }

  // For `doctor`: what switching it takes, and what it traces.
  virtual Intrusion tracing_intrusion() const = 0;
  virtual std::string_view tracing_in_brief() const = 0;
};

}  // namespace biopsy
