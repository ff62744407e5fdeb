#include "commands/recording.h"

#include "commands/cli/shared_options.h"

namespace biopsy {

std::optional<Duration> recording_duration(const Arguments& arguments,
                                           std::optional<Duration> usual) {
  const std::optional<Duration> duration =
      arguments.has(options::kRecordFor) ? arguments.duration(options::kRecordFor) : usual;
  const std::optional<Duration> timeout = arguments.duration(options::kTimeout);
  if (timeout && (duration ? *timeout <= *duration : arguments.program().empty())) {
    throw UsageError("--timeout would run out first, and the recording would be lost.",
                     "Say how long to record with -d, and give --timeout more than that.");
  }
  return duration;
}

}  // namespace biopsy
