#include "report/requests/requests_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "fibers/verdicts/verdicts.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

constexpr uint64_t kUsualRows = 100;

void write_ids(JsonWriter& json, std::string_view key, const std::vector<Address>& ids) {
  json.key(key).array([&] {
    for (const Address id : ids) json.value(id);
  });
}

}  // namespace

RequestsReport::RequestsReport(std::vector<Process> processes, std::vector<std::string> notes,
                               View view)
    : processes_(std::move(processes)), notes_(std::move(notes)), view_(view) {
  const auto note = [&](const std::string& text) {
    if (std::ranges::count(notes_, text) == 0) notes_.push_back(text);
  };
  for (const auto& [pid, snapshot] : processes_) {
    for (const Request& request : snapshot.serving.requests) {
      rows_.push_back({texts_.size(), &request});
      if (!request.age_is_least) continue;
      note(pid == 0
               ? "A core has no clock, so each age counts only up to the newest request."
               : "Where no timestamp and no socket tell an age, it counts from the first look. "
                 "--watch keeps looking.");
    }
    texts_.emplace_back(snapshot);
    if (snapshot.serving.is_server && !snapshot.serving.listeners)
      note("The listen backlog is unknown.");
    std::ranges::for_each(snapshot.serving.notes, note);
    std::ranges::for_each(snapshot.notes, note);
  }
  std::ranges::stable_sort(rows_, std::greater(), [](const Row& row) { return row.request->age; });
}

bool RequestsReport::found_failure() const {
  return view_.longest_age && !rows_.empty() && rows_[0].request->age > *view_.longest_age;
}

Paragraph RequestsReport::summarize() const {
  Paragraph text{describe_workers(texts_)};
  if (text.lines.empty()) {
    text.lines.emplace_back(
        rows_.empty() ? "No request or job was found." : format_count(rows_.size()) + " under way.",
        Style::kStrong);
  }
  for (size_t index = 0; index < processes_.size(); ++index) {
    for (Line line : texts_[index].shortages()) {
      if (processes_.size() > 1)
        line.text = fmt::format("{}: {}", processes_[index].pid, line.text);
      text.lines.push_back(std::move(line));
    }
  }
  return text;
}

Table RequestsReport::pool_table() const {
  constexpr Column::Align kRight = Column::Align::kRight;
  Table table{.columns = {{"Pool"}, {"In use", kRight}, {"Waiting", kRight}, {"Held by"}}};
  if (processes_.size() > 1) table.columns.insert(table.columns.begin(), {"PID", kRight});
  for (size_t index = 0; index < processes_.size(); ++index) {
    for (const Pool& pool : processes_[index].snapshot.serving.pools) {
      if (pool.in_use == 0 && processes_.size() > 1) continue;
      std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
          pool.name, fmt::format("{} of {}", pool.in_use, pool.size),
          format_count(pool.waiters.size()), texts_[index].describe_fibers(pool.holders)});
      if (processes_.size() > 1) row.insert(row.begin(), std::to_string(processes_[index].pid));
    }
  }
  return table;
}

Document RequestsReport::document() const {
  Document document{summarize()};
  Table table{ServingText::columns()};
  if (processes_.size() > 1)
    table.columns.insert(table.columns.begin(), {"PID", Column::Align::kRight});
  for (const Row& row : first(rows_, view_.most_rows.value_or(kUsualRows))) {
    std::vector<Cell>& cells = table.rows.emplace_back(texts_[row.process].row_of(*row.request));
    if (processes_.size() > 1)
      cells.insert(cells.begin(), std::to_string(processes_[row.process].pid));
  }
  if (table.rows.size() < rows_.size()) {
    table.rows.push_back(
        more_row(table, table.columns.size() - 3, rows_.size() - table.rows.size()));
  }
  if (!table.rows.empty()) document.emplace_back(std::move(table));
  if (Table pools = pool_table(); !pools.rows.empty()) document.emplace_back(std::move(pools));
  if (!notes_.empty()) document.emplace_back(Paragraph{{notes_.begin(), notes_.end()}});
  return document;
}

void RequestsReport::write_request(JsonWriter& json, const Row& row) const {
  const Request& request = *row.request;
  const ServingText& text = texts_[row.process];
  json.field_or_null("pid", processes_[row.process].pid).field("fiber", request.fiber);
  json.field("kind", request.kind == Request::Kind::kJob ? "job" : "http");
  json.field_or_null("name", request.name).field_or_null("method", request.method);
  json.field_or_null("path", request.path).field_or_null("job_id", request.job_id);
  request.arguments ? json.strings("arguments", *request.arguments) : json.key("arguments").null();
  json.field("age_ms", in_milliseconds(request.age)).field("age_is_least", request.age_is_least);
  json.field("doing", text.doing(request)).field_or_null("sql", request.sql);
  json.field_or_null("peer", request.peer.empty() ? request.host : request.peer).key("frame");
  const Stack& stack = text.snapshot().stack_of(text.fiber_of(request));
  const Frame* frame = innermost_user_frame(stack);
  frame != nullptr ? json.value(*frame) : json.null();
  json.key("stack").array([&] {
    for (const Frame& each : stack.frames) json.value(each);
  });
}

void RequestsReport::write_saturation(JsonWriter& json) const {
  const auto list = [&](std::string_view key, const auto& items_of, const auto& write_fields) {
    json.key(key).array([&] {
      for (const Process& process : processes_) {
        for (const auto& item : items_of(process.snapshot)) {
          json.object([&] {
            json.field_or_null("pid", process.pid);
            write_fields(item);
          });
        }
      }
    });
  };
  list(
      "pools", [](const FiberSnapshot& each) { return each.serving.pools; },
      [&](const Pool& pool) {
        json.field("name", pool.name).field("size", pool.size).field("in_use", pool.in_use);
        json.field("waiting", pool.waiters.size());
        write_ids(json, "holders", pool.holders);
        write_ids(json, "waiters", pool.waiters);
      });
  list(
      "workers",
      [](const FiberSnapshot& each) {
        return each.serving.workers ? std::vector{*each.serving.workers} : std::vector<Workers>();
      },
      [&](const Workers& workers) {
        json.field("size", workers.size).field("busy", workers.busy.size());
        json.field("queued", workers.queued);
      });
  list(
      "listeners",
      [](const FiberSnapshot& each) {
        return each.serving.listeners.value_or(std::vector<ListenQueue>());
      },
      [&](const ListenQueue& queue) {
        json.field("address", queue.address).field("backlog", queue.length);
        json.field("limit", queue.limit);
      });
  list(
      "deadlocks", [](const FiberSnapshot& each) { return each.deadlocks; },
      [&](const std::vector<Address>& cycle) { write_ids(json, "fibers", cycle); });
}

void RequestsReport::write_json(JsonWriter& json) const {
  Duration longest{};
  for (const Process& process : processes_) longest = std::max(longest, process.snapshot.pause);
  json.field("pause_ms", in_milliseconds(longest));
  json.objects("requests", first(rows_, view_.most_rows.value_or(UINT64_MAX)),
               [&](const Row& row) { write_request(json, row); });
  write_saturation(json);
  json.strings("notes", notes_);
}

}  // namespace biopsy
