#include "report/render/frame_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {

using Origin = Frame::Origin;

std::string describe_place(std::string_view standard_library, const Frame& frame) {
  std::string_view file = frame.file;
  if (frame.origin == Origin::kNative) file = base_name(file);
  if (frame.origin == Origin::kStandardLibrary && file.starts_with(standard_library)) {
    file.remove_prefix(standard_library.size());
  }
  if (frame.line == 0) return std::string(file);
  if (frame.column == 0) return fmt::format("{}:{}", file, frame.line);
  return fmt::format("{}:{}:{}", file, frame.line, frame.column);
}

std::string describe_code(std::string_view standard_library, const Frame& frame) {
  if (frame.file.empty()) return name_of(frame);
  return name_of(frame) + (frame.line != 0 ? " at " : " in ") +
         describe_place(standard_library, frame);
}

Style style_of(const Frame& frame) {
  if (frame.origin == Origin::kUser) return Style::kStrong;
  return frame.origin == Origin::kDependency ? Style::kPlain : Style::kFaint;
}

std::vector<Line> describe_frames(std::string_view standard_library,
                                  std::span<const Frame> frames) {
  std::vector<Line> lines;
  for (auto frame = frames.begin(); frame != frames.end();) {
    const auto next =
        std::find_if(frame, frames.end(), [&](const Frame& each) { return each != *frame; });
    std::string text =
        (frame->origin == Origin::kUser ? "» " : "  ") + describe_code(standard_library, *frame);
    if (next - frame > 1) text += " (" + format_count(next - frame, "time") + ")";
    lines.emplace_back(std::move(text), style_of(*frame));
    frame = next;
  }
  return lines;
}

}  // namespace biopsy
