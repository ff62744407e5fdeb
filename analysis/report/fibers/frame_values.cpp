#include "report/fibers/frame_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/render/frame_text.h"

namespace biopsy {

std::vector<Line> describe_with_values(std::string_view standard_library, const Stack& stack,
                                       bool all_frames) {
  const auto is_users = [](const Frame& frame) { return frame.origin == Frame::Origin::kUser; };
  std::vector<Line> lines;
  const auto add_value = [&](const NamedValue& each) {
    lines.emplace_back(fmt::format("      {} = {}{}", each.name, each.value,
                                   each.may_be_stale ? " (may be stale)" : ""));
  };
  size_t shown = 0;
  const auto show_to = [&](size_t end) {
    const auto frames = std::span(stack.frames).subspan(shown, end - shown);
    std::ranges::move(describe_folded_frames(standard_library, frames), std::back_inserter(lines));
    shown = end;
  };
  all_frames = all_frames || std::ranges::none_of(stack.frames, is_users);
  for (size_t level = 0; level < stack.values.size(); ++level) {
    const FrameValues& values = stack.values[level];
    if (!values.receiver || !(all_frames || is_users(stack.frames[level]))) continue;
    show_to(level + 1);
    add_value(*values.receiver);
    std::ranges::for_each(values.locals, add_value);
  }
  show_to(stack.frames.size());
  return lines;
}

void write_frames(JsonWriter& json, const Stack& stack) {
  json.array([&] {
    for (size_t level = 0; level < stack.frames.size(); ++level) {
      json.object([&] {
        json.fields_of(stack.frames[level]);
        if (level >= stack.values.size()) return;
        const FrameValues& values = stack.values[level];
        json.field("receiver",
                   values.receiver ? std::optional(values.receiver->value) : std::nullopt);
        json.objects("locals", values.locals, [&](const NamedValue& each) {
          json.field("name", each.name).field("value", each.value);
          json.field_or_null("address", each.address).field("stale", each.may_be_stale);
        });
      });
    }
  });
}

}  // namespace biopsy
