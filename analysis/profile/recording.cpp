#include "profile/recording.h"

namespace biopsy {

Recording Recording::with(Profile other) const {
  return {.profile = std::move(other),
          .method = method,
          .source = source,
          .mode = mode,
          .period = period,
          .samples = samples,
          .ticks = ticks,
          .torn_samples = torn_samples,
          .repeats = repeats};
}

void Recording::add_repeat(const std::string& request, const std::string& sql, uint64_t times) {
  constexpr uint64_t kFewestTimes = 5;
  constexpr size_t kMostKept = 1000;
  if (times < kFewestTimes || (repeats.size() >= kMostKept && !repeats.contains({request, sql})))
    return;
  uint64_t& most = repeats[{request, sql}];
  most = std::max(most, times);
}

CallGraph call_graph_of(const Recording& recording) {
  return recording.graph ? *recording.graph : call_graph_of(recording.profile);
}

}  // namespace biopsy
