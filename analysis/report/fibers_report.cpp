#include "report/fibers_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Origin = Frame::Origin;
using State = Fiber::State;

constexpr size_t kMostNames = 10;
constexpr size_t kLongestName = 60;
constexpr size_t kInnermostLines = 40;
constexpr size_t kOutermostLines = 10;

// "1 running, 9 waiting"
std::string count_states(const FiberGroup& fibers) {
  std::array<uint64_t, static_cast<size_t>(State::kUnknown) + 1> counts{};
  for (const Fiber* fiber : fibers) ++counts[static_cast<size_t>(fiber->state)];
  std::vector<std::string> parts;
  for (size_t state = 0; state < counts.size(); ++state) {
    if (counts[state] == 0) continue;
    parts.push_back(
        fmt::format("{} {}", format_count(counts[state]), name_of(static_cast<State>(state))));
  }
  return join(parts, ", ");
}

Cell describe_count(const FiberGroup& group) {
  std::string text = count_states(group);
  if (group.size() == 1 && group[0]->thread != 0) {
    text += fmt::format(" on thread {}", group[0]->thread);
  }
  return {text, Style::kStrong};
}

// "Worker 1, Worker 2, client (500), and 20 more"
Cell describe_names(const FiberGroup& group) {
  std::vector<std::pair<std::string, uint64_t>> counts;
  uint64_t left_out = 0;
  for (const Fiber* fiber : group) {
    const std::string name =
        fiber->name.value_or(group.size() > 3 ? "unnamed" : to_string(fiber->id));
    const auto same = std::find_if(counts.begin(), counts.end(),
                                   [&](const auto& each) { return each.first == name; });
    if (same != counts.end()) {
      ++same->second;
    } else if (counts.size() < kMostNames) {
      counts.emplace_back(name, 1);
    } else {
      ++left_out;
    }
  }
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) {
    parts.push_back(shorten(name, kLongestName));
    if (count > 1) parts.back() += " (" + format_count(count) + ")";
  }
  if (left_out > 0) parts.push_back("and " + format_count(left_out) + " more");
  return join(parts, ", ");
}

// "/app/worker.cr:5:7", "fiber.cr:146:11" in the standard library, or "libc.so.6".
std::string describe_place(const FiberSnapshot& snapshot, const Frame& frame) {
  std::string_view file = frame.file;
  if (frame.origin == Origin::kNative) file = base_name(file);
  if (frame.origin == Origin::kStandardLibrary && file.starts_with(snapshot.standard_library)) {
    file.remove_prefix(snapshot.standard_library.size());
  }
  if (frame.line == 0) return std::string(file);
  if (frame.column == 0) return fmt::format("{}:{}", file, frame.line);
  return fmt::format("{}:{}:{}", file, frame.line, frame.column);
}

Style style_of(const Frame& frame) {
  if (frame.origin == Origin::kUser) return Style::kStrong;
  return frame.origin == Origin::kDependency ? Style::kPlain : Style::kFaint;
}

std::string describe_code(const FiberSnapshot& snapshot, const Frame& frame) {
  std::string text = frame.function.empty() ? to_string(frame.address) : frame.function;
  if (frame.file.empty()) return text;
  return text + (frame.line != 0 ? " at " : " in ") + describe_place(snapshot, frame);
}

Cell describe_spawn_site(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Frame* site = snapshot.spawn_site_of(fiber);
  if (site == nullptr) return {"(not spawned)", Style::kFaint};
  if (site->line == 0) return describe_code(snapshot, *site);
  return {describe_place(snapshot, *site), style_of(*site)};
}

Cell describe_stack(const FiberSnapshot& snapshot, const Stack& stack) {
  std::vector<Line> lines;
  for (auto frame = stack.frames.begin(); frame != stack.frames.end();) {
    const auto next =
        std::find_if(frame, stack.frames.end(), [&](const Frame& each) { return each != *frame; });
    std::string text =
        (frame->origin == Origin::kUser ? "» " : "  ") + describe_code(snapshot, *frame);
    if (next - frame > 1) text += " (" + format_count(next - frame, "time") + ")";
    lines.emplace_back(std::move(text), style_of(*frame));
    frame = next;
  }
  if (lines.size() > kInnermostLines + kOutermostLines + 1) {
    const size_t cut = lines.size() - kInnermostLines - kOutermostLines;
    lines.erase(lines.begin() + kInnermostLines + 1, lines.end() - kOutermostLines);
    lines[kInnermostLines] = "  … " + format_count(cut, "more line") + "; --json has them all";
  }
  if (!stack.error.empty()) lines.emplace_back("! " + stack.error, Style::kAlarm);
  if (lines.empty()) lines.emplace_back("(not started)", Style::kFaint);
  return lines;
}

Paragraph summarize(const FiberSnapshot& snapshot) {
  FiberGroup all;
  for (const Fiber& fiber : snapshot.fibers) all.push_back(&fiber);
  Paragraph summary;
  summary.lines.emplace_back(fmt::format("{} in {}: {}.", format_count(all.size(), "fiber"),
                                         snapshot.source, count_states(all)),
                             Style::kStrong);
  summary.lines.emplace_back((snapshot.pause == Duration::zero()
                                  ? "It was already stopped."
                                  : "It was paused for " + format_duration(snapshot.pause) + ".") +
                             " Your own code is marked ».");
  for (const std::string& note : snapshot.notes) summary.lines.emplace_back(note, Style::kAlarm);
  return summary;
}

void write_fiber(JsonWriter& json, const FiberSnapshot& snapshot, const Fiber& fiber) {
  json.field("id", fiber.id).field("name", fiber.name).field_or_null("thread", fiber.thread);
  json.field_or_null("state", fiber.state == State::kUnknown ? "" : name_of(fiber.state));
  json.key("waits_on").null().key("stuck").null().key("spawned_at");
  const Frame* site = snapshot.spawn_site_of(fiber);
  site != nullptr ? json.value(*site) : json.null();
  const Stack& stack = snapshot.stack_of(fiber);
  json.key("stack").array([&] {
    for (const Frame& frame : stack.frames) json.value(frame);
  });
  json.field_or_null("error", stack.error);
}

}  // namespace

FibersReport::FibersReport(FiberSnapshot snapshot, std::optional<uint64_t> most_rows)
    : snapshot_(std::move(snapshot)),
      groups_(group_fibers(snapshot_)),
      most_rows_(most_rows.value_or(UINT64_MAX)) {}

Document FibersReport::document() const {
  Table table{
      .columns = {{"Count", Column::Align::kRight}, {"Fibers"}, {"Spawn site"}, {"Yield stack"}},
      .layout = Table::Layout::kRecords};
  uint64_t fibers_left_out = 0;
  for (const FiberGroup& group : groups_) {
    if (table.rows.size() == most_rows_) {
      fibers_left_out += group.size();
      continue;
    }
    table.rows.push_back({describe_count(group), describe_names(group),
                          describe_spawn_site(snapshot_, *group[0]),
                          describe_stack(snapshot_, snapshot_.stack_of(*group[0]))});
  }
  Document document{summarize(snapshot_), std::move(table)};
  if (fibers_left_out > 0) {
    document.emplace_back(
        Paragraph{{fmt::format("Not shown: {} in {}.", format_count(fibers_left_out, "fiber"),
                               format_count(groups_.size() - most_rows_, "row"))}});
  }
  return document;
}

void FibersReport::write_json(JsonWriter& json) const {
  FiberGroup listed;
  for (const FiberGroup& group : groups_) listed.insert(listed.end(), group.begin(), group.end());
  listed.resize(std::min<uint64_t>(listed.size(), most_rows_));

  json.field("pause_ms", in_milliseconds(snapshot_.pause));
  json.objects("fibers", listed, [&](const Fiber* fiber) { write_fiber(json, snapshot_, *fiber); });
  json.key("deadlocks").null();  // not looked for, which an empty list would deny
  json.key("notes").array([&] {
    for (const std::string& note : snapshot_.notes) json.value(note);
  });
}

}  // namespace biopsy
