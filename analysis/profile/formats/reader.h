#pragma once

#include <string>
#include <string_view>

#include "base/monitor.h"
#include "profile/recording.h"

namespace biopsy {

// One format of profile files. Text comes without its byte order mark.
struct ProfileReader {
  std::string_view name;
  bool (*recognizes)(std::string_view bytes);

  // Throws an Error with the place and the cause, such as "line 3 has no count". The file's name
  // and the next step are added to it.
  Recording (*read)(std::string_view bytes, Monitor& monitor);
};

// A frame as a file gives it. Other tools' names for the collector become kCollectorFrame.
Frame frame_from_file(std::string_view function, std::string_view file, uint64_t line = 0,
                      uint64_t column = 0);

// Profile::extend(), but it refuses a file whose stacks would fill the memory.
StackId extend_within_bounds(Profile& profile, StackId caller, FrameId callee);

// Whether a number from a file can be a weight: not negative, and small enough to add up.
bool is_amount(double number);

}  // namespace biopsy
