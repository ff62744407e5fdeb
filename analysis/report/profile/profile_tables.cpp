#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/rewrite.h"
#include "report/profile/profile_report.h"
#include "report/profile/profile_text.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"

// What a ProfileReport says to a person.
namespace biopsy {
namespace {

using Function = CallGraph::Function;

constexpr size_t kDefaultRows = 15;
constexpr size_t kFunctionsOfAGroup = 3;
constexpr size_t kLongestName = 90;
constexpr Column::Align kRight = Column::Align::kRight;

Cell name_cell(const Frame& frame) {
  const bool is_own = package_of(frame) == kApplication;
  return {shorten(function_label(frame), kLongestName), is_own ? Style::kStrong : Style::kPlain};
}

std::string format_calls(std::optional<double> calls) {
  return calls ? format_count(rounded(*calls)) : "";
}

bool counts_calls(const CallGraph& graph) {
  return std::ranges::any_of(graph.functions,
                             [](const auto& each) { return each.calls.has_value(); });
}

void add_rest(Table& table, size_t all) {
  const size_t shown = table.rows.size();
  if (shown < all) table.rows.push_back(more_row(table, table.columns.size() - 2, all - shown));
}

Table table_of(const CallGraph& graph, double Function::*order, const Measure& measure,
               size_t most_rows) {
  const double whole = graph.total();
  const bool has_calls = counts_calls(graph);
  Table table{.columns = {{"Self", kRight}, {"", kRight}, {"Total", kRight}, {"", kRight}}};
  if (has_calls) table.columns.push_back({"Calls", kRight});
  table.columns.insert(table.columns.end(), {{"Function"}, {"File"}});
  std::vector<const Function*> functions = rank_functions(graph, order);
  std::erase_if(functions, [&](const Function* function) { return function->*order <= 0; });
  for (const Function* each : first(functions, most_rows)) {
    std::vector<Cell> row{format_amount(each->self, measure), format_share(each->self, whole),
                          format_amount(each->total, measure), format_share(each->total, whole)};
    if (has_calls) row.emplace_back(format_calls(each->calls));
    row.insert(row.end(), {name_cell(each->frame), Cell(short_file(each->frame), Style::kFaint)});
    table.rows.push_back(std::move(row));
  }
  add_rest(table, functions.size());
  return table;
}

Paragraph describe_calls(std::vector<Duration> calls, size_t most_rows) {
  std::vector<std::string> times;
  for (const Duration call : first(calls, most_rows)) times.push_back(format_duration(call));
  if (times.size() < calls.size()) times.emplace_back("…");
  std::ranges::sort(calls);
  return {{fmt::format("{}: the shortest {}, the median {}, the longest {}.",
                       format_count(calls.size(), "call"), format_duration(calls.front()),
                       format_duration(calls[calls.size() / 2]), format_duration(calls.back())),
           "In order: " + join(times, ", ")}};
}

}  // namespace

Paragraph ProfileReport::summarize() const {
  std::string headline = describe_amount(whole_, measure());
  if (!recording_.mode.empty()) {
    headline += recording_.mode == "cpu" ? " of CPU time" : " of " + recording_.mode + " time";
  }
  headline += " in " + recording_.source;
  if (recording_.profile.duration > Duration()) {
    headline += ", over " + format_duration(recording_.profile.duration);
  }
  if (!view_.filter.focus.empty()) headline += ", under " + view_.filter.focus;
  Paragraph text{{Line(headline + ".", Style::kStrong)}};
  if (whole_ == 0 && recording_.mode == "cpu" && view_.filter.focus.empty() &&
      !recording_.exit_status) {
    text.lines.emplace_back(
        "It used too little CPU to sample. To see where it waits, try `profile --mode wall`.");
  }
  if (recording_.torn_samples > 0) {
    text.lines.emplace_back(format_count(recording_.torn_samples, "stack") +
                            " changed while being read, and had to be left out.");
  }
  if (recording_.overhead) {
    text.lines.emplace_back("Counting the calls cost the program about " +
                            format_duration(*recording_.overhead) + ".");
  }
  if (recording_.exit_status) {
    text.lines.emplace_back(fmt::format("It exited with {}.", *recording_.exit_status));
  }
  for (const std::string& note : recording_.notes) text.lines.emplace_back(note);
  return text;
}

Table ProfileReport::package_table() const {
  Table table{.columns = {{"Self", kRight}, {"Total", kRight}, {"Package"}, {""}}};
  for (const PackageShare& share : first(packages_, view_.most_rows.value_or(kDefaultRows))) {
    table.rows.push_back(
        {format_share(share.self, whole_), format_share(share.total, whole_), share.package});
  }
  add_rest(table, packages_.size());
  return table;
}

Table ProfileReport::function_table() const {
  return table_of(graph_, &Function::self, measure(), view_.most_rows.value_or(kDefaultRows));
}

Table ProfileReport::method_table() const {
  Table table{.columns = {{"Own", kRight}, {"Total", kRight}, {"Method"}, {"File"}}};
  for (const MethodShare& each : first(methods_, view_.most_rows.value_or(kDefaultRows))) {
    table.rows.push_back({format_share(each.own, whole_), format_share(each.total, whole_),
                          Cell(shorten(each.name, kLongestName), Style::kStrong),
                          Cell(short_file({.file = each.file}), Style::kFaint)});
  }
  add_rest(table, methods_.size());
  return table;
}

Table ProfileReport::group_table() const {
  Table table{.columns = {{"Total", kRight}, {"", kRight}, {"Whose"}, {"Mostly in"}}};
  for (const Group& group : first(groups_, view_.most_rows.value_or(kDefaultRows))) {
    const double total = group.graph.total();
    std::vector<Line> top;
    for (const Function* function : rank_functions(group.graph, &Function::self)) {
      if (top.size() == kFunctionsOfAGroup || function->self <= 0) break;
      top.emplace_back(fmt::format("{:>6} {}", format_share(function->self, total),
                                   shorten(function_label(function->frame), kLongestName)));
    }
    table.rows.push_back({format_amount(total, measure()), format_share(total, whole_),
                          shorten(group.label, kLongestName), top});
  }
  add_rest(table, groups_.size());
  return table;
}

void ProfileReport::describe_function(Document& document) const {
  const Function* chosen = chosen_function();
  if (chosen == nullptr) {
    document.emplace_back(
        Paragraph{{"No function of this profile is named " + view_.function + "."}});
    return;
  }
  document.emplace_back(Paragraph{
      {Line(fmt::format("{} ({}): {} itself, {} in all.", function_label(chosen->frame),
                        chosen->frame.file.empty() ? "native" : chosen->frame.file,
                        format_share(chosen->self, whole_), format_share(chosen->total, whole_)),
            Style::kStrong)}});
  for (const bool callers : {true, false}) {
    const std::vector<Neighbour> all = neighbours(*chosen, callers);
    if (all.empty()) continue;
    Table table{.columns = {{"Total", kRight},
                            {"Of it", kRight},
                            {counts_calls(graph_) ? "Calls" : "", kRight},
                            {"Function"},
                            {"File"}}};
    for (const auto& [function, call] : first(all, view_.most_rows.value_or(kDefaultRows))) {
      table.rows.push_back({format_amount(call->total, measure()),
                            format_share(call->total, chosen->total), format_calls(call->calls),
                            name_cell(function->frame),
                            Cell(short_file(function->frame), Style::kFaint)});
    }
    add_rest(table, all.size());
    document.insert(document.end(), {Heading{callers ? "Called by" : "Calls"}, table});
  }
}

Document ProfileReport::document() const {
  Document document{summarize()};
  const size_t rows = view_.most_rows.value_or(kDefaultRows);
  if (!recording_.call_durations.empty()) {
    document.insert(document.end(), {Heading{"Calls of " + view_.filter.focus},
                                     describe_calls(recording_.call_durations, rows)});
  }
  if (graph_.functions.empty()) return document;
  if (!view_.function.empty()) {
    describe_function(document);
    return document;
  }
  const bool is_by_request = view_.filter.split == ProfileFilter::Split::kRequest;
  if (is_split()) document.emplace_back(is_by_request ? request_table(rows) : group_table());
  if (Paragraph text = describe_repeats(rows); !text.lines.empty())
    document.emplace_back(std::move(text));
  if (!methods_.empty()) {
    document.insert(
        document.end(),
        {Heading{"The application's methods, with the libraries that they call"}, method_table()});
  }
  if (is_by_request) return document;
  document.insert(document.end(),
                  {Heading{"By package"}, package_table(), Heading{"By function, itself"},
                   function_table(), Heading{"By function, with what it calls"},
                   table_of(graph_, &Function::total, measure(), rows)});
  return document;
}

Document describe_top(const Recording& recording, const ProfileReport::View& view) {
  const auto keep = [](std::vector<FrameId>& /*frames*/) { return true; };
  const ProfileReport report(recording.with(rewrite(recording.profile, keep)), view);
  if (view.filter.split == ProfileFilter::Split::kRequest) return report.document();
  return {report.summarize(), report.function_table()};
}

}  // namespace biopsy
