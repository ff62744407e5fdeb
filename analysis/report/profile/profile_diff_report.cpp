#include "report/profile/profile_diff_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/flames/time_flames.h"
#include "report/profile/profile_text.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

using Row = ProfileDiff::Row;

constexpr size_t kDefaultRows = 20;
constexpr size_t kLongestName = 90;
constexpr Column::Align kRight = Column::Align::kRight;

const Measure& measure_of(const Recording& recording) {
  return recording.profile.measures()[0];
}

}  // namespace

ProfileDiffReport::ProfileDiffReport(Recording before, Recording after, ProfileReport::View view,
                                     Comparison comparison)
    : before_(std::move(before)),
      after_(std::move(after)),
      view_(std::move(view)),
      comparison_(comparison) {
  narrow(before_, view_.filter);
  narrow(after_, view_.filter);
  diff_ = diff_profiles(before_, after_, comparison);
}

Table ProfileDiffReport::table_of(std::span<const Row> rows, const std::string& title) const {
  const bool by_shares = comparison_ == Comparison::kShares;
  const auto amount = [&](double value, double whole) {
    return by_shares ? format_share(value, whole) : format_amount(value, measure_of(after_));
  };
  const auto change = [&](double from, double to) {
    const double value = diff_.change(from, to);
    if (by_shares) return fmt::format("{:+.1f}", std::abs(value) < 0.05 ? 0.0 : value);
    return (value < 0 ? "-" : "+") + format_amount(std::abs(value), measure_of(after_));
  };
  Table table{.columns = {{"Self before", kRight},
                          {"After", kRight},
                          {"Change", kRight},
                          {"Total before", kRight},
                          {"After", kRight},
                          {"Change", kRight},
                          {title},
                          {""}}};
  for (const auto& [frame, before, after] : rows) {
    table.rows.push_back(
        {amount(before.self, diff_.before), amount(after.self, diff_.after),
         Cell(change(before.self, after.self), Style::kStrong), amount(before.total, diff_.before),
         amount(after.total, diff_.after), change(before.total, after.total),
         shorten(function_label(frame), kLongestName), Cell(short_file(frame), Style::kFaint)});
  }
  return table;
}

Document ProfileDiffReport::document() const {
  Paragraph summary{{Line(
      fmt::format("From {} in {} to {} in {}.", describe_amount(diff_.before, measure_of(before_)),
                  before_.source, describe_amount(diff_.after, measure_of(after_)), after_.source),
      Style::kStrong)}};
  if (comparison_ == Comparison::kShares) {
    summary.lines.emplace_back(
        "Changes are in points of each profile's whole. If both did the same work, try "
        "--absolute.");
  }
  if (!before_.mode.empty() && !after_.mode.empty() && before_.mode != after_.mode) {
    summary.lines.emplace_back(
        fmt::format("One measures {} time and the other {} time.", before_.mode, after_.mode),
        Style::kAlarm);
  }
  if (before_.method != after_.method) {
    summary.lines.emplace_back("One is sampled and the other exact, which inflates small methods.",
                               Style::kAlarm);
  }
  if (diff_.before == 0 || diff_.after == 0) {
    summary.lines.emplace_back("One of them is empty, so there is nothing to compare.",
                               Style::kAlarm);
    return {summary};
  }
  for (const Recording* each : {&before_, &after_}) {
    for (const std::string& note : each->notes)
      summary.lines.emplace_back(each->source + ": " + note);
  }
  const size_t rows = view_.most_rows.value_or(kDefaultRows);
  return {summary, Heading{"By package"}, table_of(first(diff_.packages, rows), "Package"),
          Heading{"By function"}, table_of(first(diff_.functions, rows), "Function")};
}

void ProfileDiffReport::write_json(JsonWriter& json) const {
  const auto write_amounts = [&](const Row& row) {
    for (const auto& each : {std::pair("before", row.before), std::pair("after", row.after)}) {
      json.key(each.first).object([&] {
        json.field("self", rounded(each.second.self)).field("total", rounded(each.second.total));
      });
    }
    json.field("self_change", diff_.change(row.before.self, row.after.self));
    json.field("total_change", diff_.change(row.before.total, row.after.total));
  };
  const size_t rows = view_.most_rows.value_or(SIZE_MAX);
  json.field("compared", comparison_ == Comparison::kShares ? "shares" : "amounts");
  json.field("before", rounded(diff_.before)).field("after", rounded(diff_.after));
  json.objects("functions", first(diff_.functions, rows), [&](const Row& row) {
    json.field_or_null("function", row.frame.function).field_or_null("file", row.frame.file);
    write_amounts(row);
  });
  json.objects("packages", first(diff_.packages, rows), [&](const Row& row) {
    json.field("package", row.frame.function);
    write_amounts(row);
  });
}

void ProfileDiffReport::write_export(Format format, Sink& out) const {
  write_flame(flames_of_change(before_, after_, diff_, comparison_, view_.inverted), format, out);
}

}  // namespace biopsy
