#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "frameworks/activity.h"
#include "report/profile/profile_report.h"
#include "report/profile/profile_text.h"
#include "report/render/rows.h"

// The part of a ProfileReport that is about a server: its idle threads and its requests.
namespace biopsy {
namespace {

constexpr size_t kLongestName = 70;
constexpr size_t kLongestStatement = 200;
constexpr Column::Align kRight = Column::Align::kRight;

}  // namespace

std::optional<Profile> ProfileReport::without_idle_threads() {
  const Profile& profile = recording_.profile;
  const bool is_by_request = view_.filter.split == ProfileFilter::Split::kRequest;
  if (!is_by_request && (recording_.mode != "wall" || recording_.graph ||
                         recording_.method != Recording::Method::kSamples)) {
    return std::nullopt;
  }
  const std::vector<bool> is_idle = frameworks::find_idle_stacks(profile);
  Profile busy = only(profile, [&](StackId stack, const Owner& owner) {
    return is_by_request ? !owner.request.empty() : !is_idle[stack];
  });
  const double kept = busy.totals(0)[kEmptyStack];
  idle_ = profile.totals(0)[kEmptyStack] - kept;
  if (is_by_request && kept == 0) {
    recording_.notes.emplace_back(
        "No request or job was seen. It takes a Ruby server under load, --children for a cluster, "
        "and for a file a pprof that was recorded with --by request.");
  }
  if (idle_ <= 0) return std::nullopt;
  if (recording_.period && profile.duration > Duration() && samples_are_measure()) {
    idle_threads_ = idle_ * in_milliseconds(*recording_.period) / in_milliseconds(profile.duration);
  }
  recording_.notes.push_back(fmt::format(
      "The tables leave out {}: {}{}.",
      is_by_request ? "threads that served no request" : "the server's idle threads",
      describe_amount(idle_, measure()),
      idle_threads_ ? fmt::format(", or {:.1f} threads on average", *idle_threads_) : ""));
  return busy;
}

Table ProfileReport::request_table(size_t most_rows) const {
  Table table{.columns = {{"Total", kRight}, {"", kRight}}};
  for (const char* title : {"CPU", "Database", "Network", "Lock", "GVL", "GC", "Other"}) {
    table.columns.push_back({title, kRight});
  }
  table.columns.insert(table.columns.end(), {{"Request"}, {"Mostly in"}});
  for (const Group& group : first(groups_, most_rows)) {
    const double total = group.graph.total();
    std::vector<Cell> row{format_amount(total, measure()), format_share(total, whole_)};
    for (const double part : group.split) {
      row.emplace_back(part > 0 ? fmt::format("{:.0f}%", 100 * part / total) : "");
    }
    row.emplace_back(shorten(group.label, kLongestName), Style::kStrong);
    row.emplace_back(group.methods.empty() ? "" : shorten(group.methods[0].name, kLongestName));
    table.rows.push_back(std::move(row));
  }
  if (groups_.size() > most_rows) {
    table.rows.push_back(more_row(table, table.columns.size() - 2, groups_.size() - most_rows));
  }
  return table;
}

std::vector<ProfileReport::Repeat> ProfileReport::repeats_in(const Group& group) const {
  std::vector<Repeat> found;
  for (const auto& [key, times] : recording_.repeats) {
    if (key.first == group.label) found.push_back({key.second, times});
  }
  std::ranges::stable_sort(found, std::greater(), &Repeat::times);
  return found;
}

Paragraph ProfileReport::describe_repeats(size_t most_rows) const {
  constexpr size_t kMostOfOne = 3;
  Paragraph text;
  for (const Group& group : first(groups_, most_rows)) {
    const std::vector<Repeat> repeats = repeats_in(group);
    for (const Repeat& each : first(repeats, kMostOfOne)) {
      text.lines.emplace_back(
          fmt::format("One {} ran this at least {} times:", shorten(group.label, kLongestName),
                      format_count(each.times)),
          Style::kAlarm);
      text.lines.emplace_back("  " + shorten(each.sql, kLongestStatement));
    }
  }
  return text;
}

void ProfileReport::write_request(JsonWriter& json, const Group& group) const {
  json.key("split").object([&] {
    for (size_t at = 0; at < group.split.size(); ++at)
      json.field(kActivities[at], rounded(group.split[at]));
  });
  json.objects("repeated", repeats_in(group),
               [&](const Repeat& each) { json.field("sql", each.sql).field("times", each.times); });
}

}  // namespace biopsy
