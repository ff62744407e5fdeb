#include "target/safeguards.h"

#include <fmt/core.h>

#include <cmath>

namespace biopsy {

void Safeguards::check_pause(Duration estimate, const std::string& job) const {
  if (estimate <= max_pause) return;
  throw Unsafe(fmt::format("{} would pause it for about {}, and the limit is {}.", job,
                           format_duration(estimate), format_duration(max_pause)),
               fmt::format("Allow that with --max-pause {:.0f}ms.",
                           std::ceil(in_milliseconds(estimate) * 1.25)));
}

void Safeguards::warn_if_over(Duration pause, Monitor& monitor) const {
  if (pause <= max_pause) return;
  monitor.warn(
      fmt::format("the pause took {}, more than was expected or allowed; a busy machine does that.",
                  format_duration(pause)));
}

}  // namespace biopsy
