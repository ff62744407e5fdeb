#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"

namespace biopsy {

struct TracingStatus {
  bool available = false;
  std::string why_not;                // and what would make it so
  std::vector<std::string> sections;  // those that are on: "sched", "gc", "alloc"
  std::string output;                 // where the trace goes, if it goes anywhere
  std::optional<uint64_t> output_bytes;
  std::optional<Duration> ends_in;
  std::optional<uint64_t> max_bytes;
  std::vector<std::string> notes;
  Duration pause{};
};

}  // namespace biopsy
