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
          .torn_samples = torn_samples};
}

CallGraph call_graph_of(const Recording& recording) {
  return recording.graph ? *recording.graph : call_graph_of(recording.profile);
}

}  // namespace biopsy
