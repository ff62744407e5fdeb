#include "profile/formats/folded/reader.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/lines.h"
#include "profile/formats/units.h"

namespace biopsy::folded {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

struct Entry {
  std::string_view stack;
  double weight = 0;
};

std::optional<Entry> parse_entry(std::string_view line) {
  const size_t blank = line.find_last_of(" \t");
  if (blank == kNowhere) return std::nullopt;
  Entry entry{trim(line.substr(0, blank))};
  const char* end = line.data() + line.size();
  const auto [stop, error] = std::from_chars(line.data() + blank + 1, end, entry.weight);
  if (error != std::errc() || stop != end) return std::nullopt;
  return entry;
}

std::optional<std::string_view> next_stack_line(Lines& lines) {
  std::optional<std::string_view> line = lines.next();
  while (line && is_comment(*line)) line = lines.next();
  return line;
}

struct Place {
  std::string_view file;
  uint64_t line = 0;
  uint64_t column = 0;
  bool has_line = false;
};

Place parse_place(std::string_view text) {
  Place place{text};
  for (int part = 0; part < 2; ++part) {
    const size_t colon = place.file.rfind(':');
    if (colon == kNowhere) break;
    const std::optional<uint64_t> number = parse_unsigned(place.file.substr(colon + 1));
    if (!number) break;
    place = {place.file.substr(0, colon), *number, place.line, true};
  }
  return place;
}

std::string unescaped(std::string_view text) {
  const std::string plain = replace_all(replace_all(std::string(text), "\\x3b", ";"), "\\x23", "#");
  return replace_all(plain, kEscapedSeparator, kSeparator);
}

Frame frame_at(std::string_view function, const Place& place) {
  return frame_from_file(unescaped(function), unescaped(place.file), place.line, place.column);
}

// "work /app/a.cr:3:5" or "start_thread libc.so.6", as `heap track` writes.
std::optional<Frame> parse_tracked_frame(std::string_view text) {
  const size_t blank = std::min(text.find(" /"), text.rfind(' '));
  if (blank == kNowhere) return std::nullopt;
  const Place place = parse_place(text.substr(blank + 1));
  if (!place.has_line && place.file.find(".so") == kNowhere) return std::nullopt;
  Frame frame = frame_at(text.substr(0, blank), place);
  // Only the standard library's files are given without their folder.
  if (place.has_line && !place.file.starts_with('/'))
    frame.origin = Frame::Origin::kStandardLibrary;
  return frame;
}

Frame parse_frame(std::string_view text) {
  // Ours and rbspy's: "work - app.rb:3".
  if (const size_t dash = text.find(kSeparator); dash != kNowhere) {
    const Place place = parse_place(text.substr(dash + kSeparator.size()));
    if (place.has_line || looks_like_path(place.file) || place.file == "(unknown)") {
      return frame_at(text.substr(0, dash), place);
    }
  }
  // py-spy's: "work (app.py:3)".
  if (const size_t open = text.find(" ("); open != kNowhere && text.ends_with(')')) {
    const Place place = parse_place(text.substr(open + 2, text.size() - open - 3));
    if (place.has_line || place.file.ends_with(".py") || place.file.find(".so") != kNowhere) {
      return frame_at(text.substr(0, open), place);
    }
  }
  return frame_at(text, {});
}

std::optional<ScaledMeasure> parse_unit_line(const Entry& entry) {
  if (entry.weight != 0 || !entry.stack.starts_with(kUnitLineStart)) return std::nullopt;
  const size_t colon = entry.stack.find(": ");
  const size_t in = entry.stack.rfind(" in ");
  if (colon == kNowhere || in == kNowhere || in < colon + 2) return std::nullopt;
  const std::string_view unit = entry.stack.substr(in + 4);
  return measure_from_file(entry.stack.substr(colon + 2, in - colon - 2),
                           unit.substr(0, unit.find(')')));
}

// What only the whole file tells.
struct Survey {
  std::optional<ScaledMeasure> unit;
  bool has_root = true;     // every stack starts with "all"
  bool is_tracked = false;  // by `heap track`, which names its unit unless it is bytes
};

Survey survey(std::string_view bytes, Monitor& monitor) {
  Survey found;
  size_t stacks = 0;
  size_t with_two_weights = 0;
  Lines lines(bytes);
  while (const std::optional<std::string_view> line = next_stack_line(lines)) {
    monitor.check();
    const std::optional<Entry> entry = parse_entry(*line);
    if (!entry) lines.fail("does not end with a count");
    if (!is_amount(entry->weight)) lines.fail("has a count that is negative or too large");
    if (const std::optional<ScaledMeasure> unit = parse_unit_line(*entry)) {
      found.unit = unit;
      continue;
    }
    ++stacks;
    if (parse_entry(entry->stack)) ++with_two_weights;
    found.has_root = found.has_root && (entry->stack == "all" || entry->stack.starts_with("all;"));
    if (found.has_root && !found.is_tracked) {
      found.is_tracked = std::ranges::any_of(split(entry->stack, ';'), [](std::string_view text) {
        return text.find(kSeparator) == kNowhere && text.find(".cr:") != kNowhere;
      });
    }
  }
  if (stacks > 1 && with_two_weights == stacks) {
    throw Error("each line has two counts, as a difference of two profiles does",
                "Give the two profiles to `profile diff`.");
  }
  found.is_tracked = found.is_tracked && found.has_root;
  return found;
}

}  // namespace

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (text.find(from) == kNowhere) return text;
  std::string result;
  size_t start = 0;
  for (size_t at = 0; (at = text.find(from, start)) != kNowhere; start = at + from.size()) {
    result.append(text, start, at - start).append(to);
  }
  return result.append(text, start);
}

bool is_comment(std::string_view line) {
  return line == "#" || line.starts_with("# ");
}

bool looks_like_path(std::string_view text) {
  return text.find_first_of("/.") != kNowhere;
}

bool recognizes(std::string_view bytes) {
  Lines lines(bytes);
  const std::optional<std::string_view> line = next_stack_line(lines);
  return line && line->find('\0') == kNowhere && parse_entry(*line);
}

Recording read(std::string_view bytes, Monitor& monitor) {
  const Survey found = survey(bytes, monitor);
  Recording recording;
  ScaledMeasure unit = found.unit.value_or(ScaledMeasure{kSampleCount});
  if (found.is_tracked && !found.unit) unit = measure_from_file("", "bytes");
  Profile& profile = recording.profile = Profile({unit.measure});

  std::unordered_map<std::string_view, FrameId> frames;
  const auto frame_of = [&](std::string_view text) {
    const auto [known, is_new] = frames.try_emplace(text);
    if (is_new) {
      const auto tracked = found.is_tracked ? parse_tracked_frame(text) : std::nullopt;
      known->second = profile.intern(tracked ? *tracked : parse_frame(text));
    }
    return known->second;
  };
  Lines lines(bytes);
  while (const std::optional<std::string_view> line = next_stack_line(lines)) {
    monitor.check();
    Entry entry = *parse_entry(*line);
    if (entry.weight == 0) continue;
    if (found.has_root && entry.stack.starts_with("all;")) entry.stack.remove_prefix(4);
    StackId stack = kEmptyStack;
    for (const std::string_view text : split(entry.stack, ';')) {
      stack = extend_within_bounds(profile, stack, frame_of(trim(text)));
    }
    if (stack == kEmptyStack) lines.fail("has no frames");
    profile.add(stack, 0, entry.weight * unit.scale);
  }
  return recording;
}

}  // namespace biopsy::folded
