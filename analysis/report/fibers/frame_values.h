#pragma once

#include "base/io/json_writer.h"
#include "fibers/snapshot.h"
#include "report/render/document.h"

// A stack with its frames' values.
namespace biopsy {

// Unless `all_frames`, only the application's frames have theirs, and the libraries' are folded.
std::vector<Line> describe_with_values(std::string_view standard_library, const Stack& stack,
                                       bool all_frames);

// An array of its frames.
void write_frames(JsonWriter& json, const Stack& stack);

}  // namespace biopsy
