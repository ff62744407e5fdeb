#include "report/fibers/fiber_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using State = Fiber::State;
using Stuck = Fiber::Stuck;

constexpr size_t kMostNames = 10;
constexpr size_t kLongestName = 60;
constexpr size_t kInnermostLines = 40;
constexpr size_t kOutermostLines = 10;

// "2 in a deadlock, 1 spinning, 340 can never wake."
Line verdict_on(const FiberSnapshot& snapshot) {
  constexpr std::pair<Stuck, const char*> kWords[] = {
      {Stuck::kDeadlock, "in a deadlock"},
      {Stuck::kBlocksGvl, "blocked in native code with the GVL"},
      {Stuck::kBlocked, "blocked at a lock"},
      {Stuck::kSpinning, "spinning"},
      {Stuck::kHogging, "hogging a thread"},
      {Stuck::kNeverWakes, "can never wake"}};
  std::vector<std::string> parts;
  for (const auto& each : kWords) {
    const auto count = std::count_if(snapshot.fibers.begin(), snapshot.fibers.end(),
                                     [&](const Fiber& fiber) { return fiber.stuck == each.first; });
    if (count > 0) parts.push_back(format_count(count) + " " + each.second);
  }
  const auto waits = std::ranges::count_if(snapshot.fibers, &Fiber::is_in_long_wait);
  const std::string long_waits = format_count(waits) + " stayed in one wait of your code";
  const std::string maybe =
      format_count(snapshot.maybe_blocked) + " may be blocked, which one look cannot tell";
  if (parts.empty() && snapshot.maybe_blocked > 0) return {maybe + ".", Style::kAlarm};
  if (parts.empty() && waits > 0) {
    return {"No fiber is sure to be stuck, but " + long_waits + ".", Style::kAlarm};
  }
  if (parts.empty()) return {"No stuck fiber was found.", Style::kStrong};
  if (snapshot.maybe_blocked > 0) parts.push_back(maybe);
  if (waits > 0) parts.push_back(long_waits);
  return {join(parts, ", ") + ".", Style::kAlarm};
}

std::string describe_pause(const FiberSnapshot& snapshot) {
  if (snapshot.pause == Duration::zero()) return "It was already stopped.";
  return fmt::format(
      "It was paused for {}{}.", format_duration(snapshot.pause),
      snapshot.looks > 1 ? fmt::format(" in all, over {} looks", snapshot.looks) : "");
}

}  // namespace

std::string label_of(const Fiber& fiber) {
  return fiber.name ? shorten(*fiber.name, kLongestName) : to_string(fiber.id);
}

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

std::string describe_names(const FiberGroup& group) {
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

void cut_middle(std::vector<Line>& stack, std::string_view advice) {
  if (stack.size() <= kInnermostLines + kOutermostLines + 1) return;
  const size_t cut = stack.size() - kInnermostLines - kOutermostLines;
  stack.erase(stack.begin() + kInnermostLines + 1, stack.end() - kOutermostLines);
  stack[kInnermostLines] = fmt::format("  … {}; {}", format_count(cut, "more line"), advice);
}

Paragraph summarize_fibers(const FiberSnapshot& snapshot) {
  FiberGroup all;
  for (const Fiber& fiber : snapshot.fibers) all.push_back(&fiber);
  Paragraph summary{{verdict_on(snapshot),
                     fmt::format("{} in {}: {}.", format_count(all.size(), "fiber"),
                                 snapshot.source, count_states(all)),
                     describe_pause(snapshot) + " Your own code is marked »."}};
  if (!snapshot.reachability_left_out.empty()) {
    summary.lines.emplace_back("The check for fibers that can never wake was left out: " +
                               snapshot.reachability_left_out);
  }
  if (!snapshot.busy_check_left_out.empty()) {
    summary.lines.emplace_back("The check for blocking, spinning and hogging was left out: " +
                                   snapshot.busy_check_left_out,
                               Style::kFaint);
  }
  for (const std::string& note : snapshot.notes) summary.lines.emplace_back(note, Style::kAlarm);
  return summary;
}

}  // namespace biopsy
