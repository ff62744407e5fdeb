#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/report.h"

namespace biopsy {

// What a command found in one process of several.
struct ProcessResult {
  double figure = 0;     // by which the processes are compared
  std::string in_brief;  // for its row
  bool is_alarming = false;
  Document in_full;  // shown for an outlier
  bool is_always_shown = false;
  std::function<void(JsonWriter&)> write_json;
};

struct ClusterMember {
  int pid = 0;
  std::string title;
  bool is_parent = false;
  std::optional<ProcessResult> result;
  std::string error;  // why it has none
};

// A process and its descendants: a row for each, the outliers in full, and their sum.
class ClusterReport : public Report {
 public:
  // `merged` may be null.
  ClusterReport(std::vector<ClusterMember> members, std::vector<std::string> notes,
                std::unique_ptr<Report> merged, bool fails_on_alarm);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  bool found_failure() const override;

 private:
  bool is_outlier(const ClusterMember& member) const;

  std::vector<ClusterMember> members_;
  std::vector<std::string> notes_;
  std::unique_ptr<Report> merged_;
  bool fails_on_alarm_;
};

}  // namespace biopsy
