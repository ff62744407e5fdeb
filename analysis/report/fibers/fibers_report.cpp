#include "report/fibers/fibers_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/verdicts/verdicts.h"
#include "report/fibers/crash_text.h"
#include "report/fibers/fiber_text.h"
#include "report/fibers/frame_values.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"
#include "report/requests/serving_text.h"

namespace biopsy {
namespace {

using Origin = Frame::Origin;
using State = Fiber::State;

constexpr size_t kMostListed = 10;  // of deadlocks, and of a run queue

class FibersById {
 public:
  explicit FibersById(const FiberSnapshot& snapshot) {
    for (const Fiber& fiber : snapshot.fibers) {
      fibers_.emplace(fiber.id, &fiber);
      if (fiber.name) ++namesakes_[*fiber.name];
    }
    for (const Request& request : snapshot.serving.requests) {
      if (!request.name.empty()) served_.emplace(request.fiber, request.name);
    }
  }

  const Fiber& at(Address id) const { return *fibers_.at(id); }

  // With its id where others have its name.
  std::string label(Address id) const {
    if (!fibers_.contains(id)) return to_string(id);
    const Fiber& fiber = at(id);
    const bool is_shared = fiber.name && namesakes_.at(*fiber.name) > 1;
    const std::string label = label_of(fiber) + (is_shared ? " " + to_string(id) : "");
    return served_.contains(id) ? fmt::format("{} ({})", served_.at(id), label) : label;
  }

 private:
  std::unordered_map<Address, const Fiber*> fibers_;
  std::unordered_map<std::string_view, size_t> namesakes_;
  std::unordered_map<Address, std::string_view> served_;
};

// "mutex 0x7f10, held by B"
std::string describe_wait(const FibersById& fibers, const Wait& wait) {
  std::string text(name_of(wait.kind));
  if (wait.address) text += " " + to_string(wait.address);
  if (!wait.detail.empty()) text += ": " + wait.detail;
  if (!wait.depends_on) return text;
  const bool is_held = wait.is_for_lock() || wait.kind == Wait::Kind::kGvl;
  return text + (is_held ? ", held by " : ", for ") + fibers.label(wait.depends_on);
}

Cell describe_count(const FiberSnapshot& snapshot, const FiberGroup& group) {
  std::string text = count_states(group);
  if (group.size() == 1 && group[0]->thread != 0) {
    text += fmt::format(" on thread {}", group[0]->thread);
  }
  Cell cell(text, Style::kStrong);
  if (snapshot.has_crashed(*group[0])) cell.lines.emplace_back("crashed", Style::kAlarm);
  if (group[0]->stuck != Fiber::Stuck::kNo) {
    cell.lines.emplace_back("stuck: " + std::string(name_of(group[0]->stuck)), Style::kAlarm);
  }
  if (group[0]->is_in_long_wait) cell.lines.emplace_back("in a long wait", Style::kAlarm);
  if (group[0]->is_runtimes) cell.lines.emplace_back("the runtime's own", Style::kFaint);
  return cell;
}

Line describe_waits(const FibersById& fibers, const FiberGroup& group) {
  const std::string first = describe_wait(fibers, *group[0]->wait);
  const auto others = std::count_if(group.begin(), group.end(), [&](const Fiber* fiber) {
    return fiber->wait->address != group[0]->wait->address ||
           fiber->wait->detail != group[0]->wait->detail;
  });
  return fmt::format("waits on {}{}", first,
                     others == 0 ? "" : " (the first; " + format_count(others) + " on another)");
}

Cell describe_spawn_site(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Frame* site = snapshot.spawn_site_of(fiber);
  if (site == nullptr) return {"(not spawned)", Style::kFaint};
  if (site->line == 0) return describe_code(snapshot.standard_library, *site);
  return {describe_place(snapshot.standard_library, *site), style_of(*site)};
}

Cell describe_stack(const FiberSnapshot& snapshot, const FibersById& fibers,
                    const FiberGroup& group, const FibersReport::View& view) {
  const bool in_full = view.selection.one.has_value();
  const Stack& stack = snapshot.stack_of(*group[0]);
  const bool all_frames = in_full || view.all_frames;
  std::vector<Line> lines = !stack.values.empty()
                                ? describe_with_values(snapshot.standard_library, stack, all_frames)
                                : (all_frames ? describe_frames : describe_folded_frames)(
                                      snapshot.standard_library, stack.frames);
  if (!all_frames && stack.values.empty()) cut_middle(lines, "`fibers ID` has them all");
  if (!stack.error.empty()) lines.emplace_back("! " + stack.error, Style::kAlarm);
  if (group[0]->state == State::kNew && lines.empty())
    lines.emplace_back("(not started)", Style::kFaint);
  if (group[0]->wait) lines.insert(lines.begin(), describe_waits(fibers, group));
  return lines;
}

// "left at shop.rb:2 waits on mutex 0x7f10, held by right"
std::string describe_waiter(const FiberSnapshot& snapshot, const FibersById& fibers,
                            const Fiber& fiber, const std::string& label) {
  const Frame* frame = innermost_user_frame(snapshot.stack_of(fiber));
  // Crystal charges an inlined block, as of Mutex#synchronize, to the library.
  const char* relation = frame != nullptr ? " at " : ", spawned at ";
  if (frame == nullptr) frame = snapshot.spawn_site_of(fiber);
  return fmt::format(
      "  {}{} waits on {}", label,
      frame != nullptr ? relation + describe_place(snapshot.standard_library, *frame) : "",
      describe_wait(fibers, *fiber.wait));
}

// "A → B → A", then where each of them waits.
Paragraph describe_cycle(const FiberSnapshot& snapshot, const FibersById& fibers,
                         const std::vector<Address>& cycle) {
  std::string arrows = "Deadlock: ";
  Paragraph text{{Line()}};
  for (const Address id : cycle) {
    arrows += fibers.label(id) + " → ";
    text.lines.emplace_back(describe_waiter(snapshot, fibers, fibers.at(id), fibers.label(id)));
  }
  text.lines[0] = {arrows + fibers.label(cycle[0]), Style::kAlarm};
  return text;
}

std::string describe_queue(const FibersById& fibers, const FiberThread& thread) {
  if (!thread.run_queue) return "";
  const std::vector<Address>& queue = *thread.run_queue;
  std::vector<std::string> labels;
  for (size_t i = 0; i < std::min(queue.size(), kMostListed); ++i) {
    labels.push_back(fibers.label(queue[i]));
  }
  if (queue.size() > kMostListed)
    labels.push_back("and " + format_count(queue.size() - kMostListed) + " more");
  return queue.empty() ? "(empty)" : join(labels, ", ");
}

// Threads that have nothing to show beyond their own fiber's row are left out.
Table describe_threads(const FiberSnapshot& snapshot, const FibersById& fibers) {
  Table table{{{"Thread", Column::Align::kRight}, {"Scheduler"}, {"Running"}, {"Run queue"}}};
  for (const FiberThread& thread : snapshot.threads) {
    if (thread.scheduler.empty() && !thread.run_queue && !thread.holds_gvl) continue;
    const std::string running = thread.running ? fibers.label(thread.running) : "(idle)";
    table.rows.push_back({thread.id == 0 ? "" : std::to_string(thread.id),
                          thread.scheduler.empty() ? thread.name : thread.scheduler,
                          running + (thread.holds_gvl ? ", with the GVL" : ""),
                          describe_queue(fibers, thread)});
  }
  return table;
}

void write_ids(JsonWriter& json, const std::vector<Address>& ids) {
  json.array([&] {
    for (const Address id : ids) json.value(id);
  });
}

void write_fiber(JsonWriter& json, const FiberSnapshot& snapshot, const Fiber& fiber) {
  json.field("id", fiber.id).field("name", fiber.name).field_or_null("thread", fiber.thread);
  json.field_or_null("state", fiber.state == State::kUnknown ? "" : name_of(fiber.state));
  json.key("waits_on");
  if (const auto& wait = fiber.wait) {
    json.object([&] {
      json.field("kind", name_of(wait->kind)).field_or_null("address", wait->address);
      json.field_or_null("detail", wait->detail).field_or_null("depends_on", wait->depends_on);
    });
  } else {
    json.null();
  }
  json.field_or_null("stuck", name_of(fiber.stuck)).field("runtime", fiber.is_runtimes);
  json.key("spawned_at");
  const Frame* site = snapshot.spawn_site_of(fiber);
  site != nullptr ? json.value(*site) : json.null();
  const Stack& stack = snapshot.stack_of(fiber);
  write_frames(json.key("stack"), stack);
  json.field_or_null("error", stack.error);
}

}  // namespace

FibersReport::FibersReport(FiberSnapshot snapshot, const View& view)
    : snapshot_(std::move(snapshot)), view_(view), most_rows_(view.most_rows.value_or(UINT64_MAX)) {
  // Before the stacks are cut, which may take the user's frame.
  const FibersById fibers(snapshot_);
  for (size_t i = 0; i < std::min(snapshot_.deadlocks.size(), kMostListed); ++i) {
    cycles_.push_back(describe_cycle(snapshot_, fibers, snapshot_.deadlocks[i]));
  }
  if (std::ranges::any_of(snapshot_.fibers, &Fiber::is_in_long_wait)) {
    long_waits_ = group_fibers(snapshot_);
    std::erase_if(long_waits_, [](const FiberGroup& group) { return !group[0]->is_in_long_wait; });
    long_waits_text_.lines.emplace_back("Long waits, with no time limit:", Style::kAlarm);
    for (const FiberGroup& group : first(long_waits_, kMostListed)) {
      long_waits_text_.lines.emplace_back(
          describe_waiter(snapshot_, fibers, *group[0], describe_names(group)));
    }
  }
  if (!view.selection.one) serving_ = describe_serving(snapshot_);
  view.selection.trim_stacks(snapshot_);
  groups_ = group_fibers(snapshot_, view.selection);
}

bool FibersReport::found_failure() const {
  return view_.fails_on_stuck &&
         std::any_of(groups_.begin(), groups_.end(),
                     [](const FiberGroup& group) { return group[0]->stuck != Fiber::Stuck::kNo; });
}

Document FibersReport::document() const {
  const FibersById fibers(snapshot_);
  Table table{
      .columns = {{"Count", Column::Align::kRight}, {"Fibers"}, {"Spawn site"}, {"Yield stack"}},
      .layout = Table::Layout::kRecords};
  uint64_t fibers_left_out = 0;
  for (const FiberGroup& group : groups_) {
    if (table.rows.size() == most_rows_) {
      fibers_left_out += group.size();
      continue;
    }
    table.rows.push_back({describe_count(snapshot_, group),
                          view_.selection.one
                              ? label_of(*group[0]) + ", id " + to_string(group[0]->id)
                              : describe_names(group),
                          describe_spawn_site(snapshot_, *group[0]),
                          describe_stack(snapshot_, fibers, group, view_)});
  }
  Document document;
  if (snapshot_.crash) document.emplace_back(describe_crash(snapshot_));
  if (snapshot_.crash && snapshot_.fibers.empty()) {
    document.emplace_back(Paragraph{{snapshot_.notes.begin(), snapshot_.notes.end()}});
    return document;
  }
  document.emplace_back(summarize_fibers(snapshot_));
  document.insert(document.end(), cycles_.begin(), cycles_.end());
  if (!long_waits_.empty()) document.emplace_back(long_waits_text_);
  document.insert(document.end(), serving_.begin(), serving_.end());
  if (!table.rows.empty()) document.emplace_back(std::move(table));
  if (groups_.empty() && long_waits_.empty())
    document.emplace_back(Paragraph{{"No fiber matches."}});
  if (fibers_left_out > 0) {
    document.emplace_back(
        Paragraph{{fmt::format("Not shown: {} in {}.", format_count(fibers_left_out, "fiber"),
                               format_count(groups_.size() - most_rows_, "row"))}});
  }
  if (Table threads = describe_threads(snapshot_, fibers); !threads.rows.empty()) {
    document.emplace_back(std::move(threads));
  }
  return document;
}

void FibersReport::write_json(JsonWriter& json) const {
  FiberGroup listed;
  for (const FiberGroup& group : groups_) listed.insert(listed.end(), group.begin(), group.end());
  listed.resize(std::min<uint64_t>(listed.size(), most_rows_));

  json.field("pause_ms", in_milliseconds(snapshot_.pause));
  write_crash(json, snapshot_.crash);
  json.objects("fibers", listed, [&](const Fiber* fiber) { write_fiber(json, snapshot_, *fiber); });
  json.key("deadlocks").array([&] {
    for (const std::vector<Address>& cycle : snapshot_.deadlocks) write_ids(json, cycle);
  });
  json.objects("long_waits", long_waits_, [&](const FiberGroup& group) {
    json.key("ids").array([&] {
      for (const Fiber* fiber : group) json.value(fiber->id);
    });
    json.field("kind", name_of(group[0]->wait->kind))
        .field_or_null("detail", group[0]->wait->detail);
  });
  json.field("maybe_blocked", snapshot_.maybe_blocked);
  json.objects("threads", snapshot_.threads, [&](const FiberThread& thread) {
    json.field_or_null("id", thread.id).field_or_null("name", thread.name);
    json.field_or_null("scheduler", thread.scheduler).field_or_null("running", thread.running);
    json.field("holds_gvl", thread.holds_gvl).key("run_queue");
    thread.run_queue ? write_ids(json, *thread.run_queue) : void(json.null());
  });
  json.field("looks", snapshot_.looks).key("left_out").object([&] {
    json.field_or_null("never_wakes", snapshot_.reachability_left_out);
    json.field_or_null("spinning", snapshot_.busy_check_left_out);
  });
  json.strings("notes", snapshot_.notes);
}

}  // namespace biopsy
