#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/frame.h"
#include "report/render/document.h"

// How frames are put into words. `standard_library` is a folder that is left out of paths.
namespace biopsy {

// "/app/worker.cr:5:7", "fiber.cr:146:11" in the standard library, or "libc.so.6".
std::string describe_place(std::string_view standard_library, const Frame& frame);

// "Worker#run at /app/worker.cr:5:7"
std::string describe_code(std::string_view standard_library, const Frame& frame);

Style style_of(const Frame& frame);

// A line for each frame, or run of equal frames, with the user's code marked ».
std::vector<Line> describe_frames(std::string_view standard_library, std::span<const Frame> frames);

// The same, but the middle of each long run of library frames is one line.
std::vector<Line> describe_folded_frames(std::string_view standard_library,
                                         std::span<const Frame> frames);

}  // namespace biopsy
