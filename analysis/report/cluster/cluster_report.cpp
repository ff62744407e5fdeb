#include "report/cluster/cluster_report.h"

#include <algorithm>

#include "base/text.h"
#include "findings/outlier.h"

namespace biopsy {

ClusterReport::ClusterReport(std::vector<ClusterMember> members, std::vector<std::string> notes,
                             std::unique_ptr<Report> merged, bool fails_on_alarm)
    : members_(std::move(members)),
      notes_(std::move(notes)),
      merged_(std::move(merged)),
      fails_on_alarm_(fails_on_alarm) {}

bool ClusterReport::is_outlier(const ClusterMember& member) const {
  if (!member.result) return false;
  std::vector<double> others;
  for (const ClusterMember& other : members_) {
    if (&other != &member && other.result && !other.is_parent) {
      others.push_back(other.result->figure);
    }
  }
  return member.result->is_alarming || is_far_above(member.result->figure, std::move(others));
}

bool ClusterReport::found_failure() const {
  return fails_on_alarm_ && std::ranges::any_of(members_, [](const ClusterMember& member) {
           return member.result && member.result->is_alarming;
         });
}

Document ClusterReport::document() const {
  constexpr size_t kLongestTitle = 50;
  Table table{.columns = {{"PID", Column::Align::kRight}, {"Process"}, {"Found"}, {""}}};
  Document details;
  for (const ClusterMember& member : members_) {
    const bool stands_out = is_outlier(member);
    table.rows.push_back({std::to_string(member.pid), shorten(member.title, kLongestTitle),
                          member.result ? member.result->in_brief : member.error,
                          Cell(stands_out ? "← outlier" : "", Style::kAlarm)});
    if (!member.result || member.result->in_full.empty()) continue;
    if (!stands_out && !member.result->is_always_shown) continue;
    details.emplace_back(
        Heading{(stands_out ? "The outlier, process " : "Process ") + std::to_string(member.pid)});
    details.insert(details.end(), member.result->in_full.begin(), member.result->in_full.end());
  }
  Document document{table};
  if (!notes_.empty()) document.emplace_back(Paragraph{{notes_.begin(), notes_.end()}});
  if (merged_) {
    const Document sum = merged_->document();
    document.emplace_back(Heading{"All processes together"});
    document.insert(document.end(), sum.begin(), sum.end());
  }
  document.insert(document.end(), details.begin(), details.end());
  return document;
}

void ClusterReport::write_json(JsonWriter& json) const {
  json.objects("processes", members_, [&](const ClusterMember& member) {
    json.field("pid", member.pid).field("title", member.title);
    json.field("outlier", is_outlier(member)).field_or_null("error", member.error);
    if (member.result) member.result->write_json(json);
  });
  json.strings("left_out_processes", notes_);
  if (merged_) merged_->write_json(json);
}

}  // namespace biopsy
