#include "report/fibers/fiber_changes.h"

#include <fmt/core.h>

#include <utility>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/verdicts/verdicts.h"
#include "report/fibers/fiber_text.h"
#include "report/render/frame_text.h"

namespace biopsy {
namespace {

std::string activity_of(const Fiber& fiber) {
  if (fiber.stuck != Fiber::Stuck::kNo) return std::string(name_of(fiber.stuck));
  if (fiber.state == Fiber::State::kRunning || fiber.state == Fiber::State::kRunnable)
    return "busy";
  return std::string(fiber.wait ? name_of(fiber.wait->kind) : name_of(fiber.state));
}

std::string place_of(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Frame* frame = innermost_user_frame(snapshot.stack_of(fiber));
  if (frame == nullptr) frame = snapshot.spawn_site_of(fiber);
  if (frame == nullptr) return "";
  return frame->line != 0 ? describe_place(snapshot.standard_library, *frame)
                          : describe_code(snapshot.standard_library, *frame);
}

}  // namespace

Document FiberChanges::next_screen(const FibersReport& report) {
  std::vector<Key> order;
  std::map<Key, FiberGroup> members;
  for (const FiberGroup& group : report.groups()) {
    const Key key(activity_of(*group[0]), place_of(report.snapshot(), *group[0]));
    if (!members.contains(key)) order.push_back(key);
    members[key].insert(members[key].end(), group.begin(), group.end());
  }
  std::map<Key, int64_t> counts;
  for (const auto& [key, group] : members) counts[key] = static_cast<int64_t>(group.size());
  std::map<Key, int64_t> before = std::exchange(earlier_, counts).value_or(counts);
  for (const auto& [key, count] : before) {
    if (!members.contains(key)) order.push_back(key);  // shown once more, at zero
  }

  constexpr auto kRight = Column::Align::kRight;
  Table table{{{"Count", kRight}, {"Change", kRight}, {"Doing"}, {"Where"}, {"Fibers"}}};
  for (const Key& key : order) {
    const FiberGroup& group = members[key];
    const int64_t change = counts[key] - before[key];
    const bool is_stuck = !group.empty() && group[0]->stuck != Fiber::Stuck::kNo;
    table.rows.push_back({format_count(group.size()),
                          Cell(change == 0 ? "" : fmt::format("{:+}", change), Style::kStrong),
                          Cell(key.first, is_stuck ? Style::kAlarm : Style::kPlain), key.second,
                          shorten(describe_names(group), 40)});
  }
  return {summarize_fibers(report.snapshot()), std::move(table)};
}

}  // namespace biopsy
