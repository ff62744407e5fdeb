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
  if (frame.offset != 0) return fmt::format("{}+{:#x}", base_name(frame.file), frame.offset);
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

std::vector<Line> describe_folded_frames(std::string_view standard_library,
                                         std::span<const Frame> frames) {
  constexpr ptrdiff_t kInnermostKept = 4;  // which say what it is doing
  constexpr ptrdiff_t kLeastFolded = 3;
  const auto is_users = [](const Frame& frame) { return frame.origin == Origin::kUser; };
  std::vector<Line> lines;
  auto shown_to = frames.begin();
  const auto show_to = [&](auto end) {
    for (Line& line : describe_frames(standard_library, {shown_to, end})) {
      lines.push_back(std::move(line));
    }
  };
  for (auto run = frames.begin(); run != frames.end();) {
    const auto end = std::find_if(run, frames.end(), is_users);
    const ptrdiff_t kept = run == frames.begin() ? kInnermostKept : 1;
    if (const ptrdiff_t folded = end - run - kept - 1; folded >= kLeastFolded) {
      show_to(run + kept);
      lines.emplace_back("  … " + format_count(folded, "library frame"), Style::kFaint);
      shown_to = end - 1;
    }
    run = std::find_if_not(end, frames.end(), is_users);
  }
  show_to(frames.end());
  return lines;
}

}  // namespace biopsy
