#include "report/tracing/usage_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/cpu_time/add_time.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

constexpr size_t kDefaultRows = 20;
constexpr size_t kMostThreads = 20;
constexpr size_t kLongestName = 80;
constexpr Column::Align kRight = Column::Align::kRight;

std::string as_ms(Duration time) {
  return fmt::format("{:.1f}", in_milliseconds(time));
}

std::string as_ms(std::optional<Duration> time) {
  return time ? as_ms(*time) : "";
}

std::optional<double> in_ms(std::optional<Duration> time) {
  return time ? std::optional(in_milliseconds(*time)) : std::nullopt;
}

}  // namespace

std::string label_of(const FiberUsage& fiber, std::string_view standard_library) {
  if (fiber.name) return shorten(*fiber.name, kLongestName);
  std::string label = fiber.id ? to_string(fiber.id) : "unnamed";
  if (!fiber.spawned_at) return label;
  const Frame& site = *fiber.spawned_at;
  return label + ", spawned at " +
         (site.line != 0 ? describe_place(standard_library, site) : name_of(site));
}

std::string label_of(const ThreadUsage& thread, Usage::Method method) {
  const bool is_handle = method == Usage::Method::kEvents || thread.id > INT32_MAX;
  const std::string id = is_handle ? to_string(Address(thread.id)) : std::to_string(thread.id);
  return thread.name.empty() ? id : fmt::format("{} ({})", shorten(thread.name, kLongestName), id);
}

UsageReport::UsageReport(Usage usage, const View& view, std::unique_ptr<Timeline> timeline)
    : usage_(std::move(usage)),
      view_(view),
      timeline_(std::move(timeline)),
      rows_(rank_fibers(usage_, view.grouping)) {
  for (const ThreadUsage& thread : usage_.threads) {
    add_time(total_.in_fibers, thread.in_fibers);
    add_time(total_.idle, thread.idle);
    add_time(total_.collecting, thread.collecting);
  }
}

double UsageReport::percent_of(Duration active) const {
  const double whole = in_milliseconds(total_.in_fibers);
  return whole > 0 ? 100 * in_milliseconds(active) / whole : 0;
}

std::span<const UsageRow> UsageReport::shown(size_t usual_rows) const {
  return first(rows_, view_.most_rows.value_or(usual_rows));
}

Paragraph UsageReport::summarize() const {
  Paragraph text{
      {Line(fmt::format("In {} of {}, fibers ran for {}{}.", format_duration(usage_.duration),
                        usage_.source, format_duration(total_.in_fibers),
                        usage_.knows_collector
                            ? " and the collector for " + format_duration(total_.collecting)
                            : ", the collector's time included"),
            Style::kStrong)}};
  text.lines.emplace_back(
      is_sampled() ? fmt::format("This is sampled ({}), so runs under a millisecond may be missed.",
                                 format_count(usage_.observations, "look"))
                   : fmt::format("This is from {} of the runtime's own.",
                                 format_count(usage_.observations, "event")));
  std::vector<std::string> skipped;
  if (usage_.unknown_events > 0) {
    skipped.push_back(format_count(usage_.unknown_events, "unknown event"));
  }
  if (usage_.skipped_lines > 0) skipped.push_back(format_count(usage_.skipped_lines, "other line"));
  if (!skipped.empty()) text.lines.emplace_back("Skipped: " + join(skipped, " and ") + ".");
  for (const std::string& note : usage_.notes) text.lines.emplace_back(note);
  return text;
}

Table UsageReport::fiber_table() const {
  Table table{.columns = {{"Active ms", kRight},
                          {"Percent", kRight},
                          {"Switches", kRight},
                          {"Longest ms", kRight},
                          {"Runnable ms", kRight},
                          {"Fiber"}}};
  std::unordered_map<std::string_view, size_t> rows_named;
  for (const UsageRow& row : rows_) {
    if (row.usage.name) ++rows_named[*row.usage.name];
  }
  for (const auto& [fiber, count] : shown(kDefaultRows)) {
    std::string label = label_of(fiber, usage_.standard_library);
    if (count > 1) label += " (" + format_count(count, "fiber") + ")";
    if (fiber.name && rows_named[*fiber.name] > 1) label += " " + to_string(fiber.id);
    table.rows.push_back({as_ms(fiber.active), fmt::format("{:.1f}%", percent_of(fiber.active)),
                          format_count(fiber.switches), as_ms(fiber.longest_run),
                          as_ms(fiber.runnable), label});
  }
  if (const size_t more = rows_.size() - table.rows.size(); more > 0) {
    Duration rest{};
    for (const UsageRow& row : std::span(rows_).last(more)) add_time(rest, row.usage.active);
    const bool could_group = view_.grouping == UsageGrouping::kByAddress;
    table.rows.push_back(
        {as_ms(rest), fmt::format("{:.1f}%", percent_of(rest)), "", "", "",
         Cell(fmt::format("… {} more{}", format_count(more), could_group ? "; try --by name" : ""),
              Style::kFaint)});
  }
  return table;
}

Table UsageReport::thread_table() const {
  std::vector<ThreadUsage> threads = usage_.threads;
  std::stable_sort(threads.begin(), threads.end(),
                   [](const auto& a, const auto& b) { return a.in_fibers > b.in_fibers; });
  Table table{
      .columns = {
          {"Fibers ms", kRight}, {"Collector ms", kRight}, {"Idle ms", kRight}, {"Thread"}}};
  for (const ThreadUsage& thread : threads) {
    if (table.rows.size() == kMostThreads) {
      table.rows.push_back(more_row(table, 3, threads.size() - kMostThreads));
      break;
    }
    table.rows.push_back({as_ms(thread.in_fibers),
                          usage_.knows_collector ? as_ms(thread.collecting) : "unknown",
                          as_ms(thread.idle), label_of(thread, usage_.method)});
  }
  return table;
}

Document UsageReport::document() const {
  Document document{summarize()};
  if (!rows_.empty()) document.emplace_back(fiber_table());
  if (!usage_.threads.empty()) document.emplace_back(thread_table());
  return document;
}

void UsageReport::write_json(JsonWriter& json) const {
  const auto write_times = [&](const ThreadUsage& times) {
    json.field("active_ms", in_milliseconds(times.in_fibers));
    json.field("idle_ms", in_milliseconds(times.idle));
    json.field("collector_ms",
               in_ms(usage_.knows_collector ? std::optional(times.collecting) : std::nullopt));
  };
  json.field("method", is_sampled() ? "samples" : "events");
  json.field(is_sampled() ? "samples" : "events", usage_.observations);
  json.field("unknown_events", usage_.unknown_events).field("skipped_lines", usage_.skipped_lines);
  json.field("duration_ms", in_milliseconds(usage_.duration));
  write_times(total_);
  json.objects("fibers", shown(rows_.size()), [&](const UsageRow& row) {
    const FiberUsage& fiber = row.usage;
    json.field_or_null("id", fiber.id).field("name", fiber.name).field("count", row.fibers);
    json.field("active_ms", in_milliseconds(fiber.active));
    json.field("percent", percent_of(fiber.active)).field("switches", fiber.switches);
    json.field("longest_run_ms", in_milliseconds(fiber.longest_run));
    json.field("runnable_ms", in_ms(fiber.runnable)).field("spawned_at", fiber.spawned_at);
  });
  json.objects("threads", usage_.threads, [&](const ThreadUsage& thread) {
    json.field("id", label_of({.id = thread.id}, usage_.method)).field_or_null("name", thread.name);
    write_times(thread);
  });
  json.strings("notes", usage_.notes);
}

void UsageReport::write_export(Format /*format*/, Sink& out) const {
  timeline_->write(usage_, out);
}

}  // namespace biopsy
