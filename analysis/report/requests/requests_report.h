#pragma once

#include "report/report.h"
#include "report/requests/serving_text.h"

namespace biopsy {

// What one process or a cluster serves, the oldest first.
class RequestsReport : public Report {
 public:
  struct Process {
    int pid = 0;  // none for a core
    FiberSnapshot snapshot;
  };

  struct View {
    std::optional<uint64_t> most_rows;
    std::optional<Duration> longest_age;  // past which it fails
  };

  RequestsReport(std::vector<Process> processes, std::vector<std::string> notes, View view);
  RequestsReport(const RequestsReport&) = delete;

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  bool found_failure() const override;

  const std::vector<Process>& processes() const { return processes_; }

 private:
  struct Row {
    size_t process = 0;
    const Request* request = nullptr;
  };

  Paragraph summarize() const;
  Table pool_table() const;
  void write_request(JsonWriter& json, const Row& row) const;
  void write_saturation(JsonWriter& json) const;

  std::vector<Process> processes_;
  std::vector<std::string> notes_;
  View view_;
  std::vector<ServingText> texts_;  // one for each process
  std::vector<Row> rows_;
};

}  // namespace biopsy
