#pragma once

#include <string>
#include <vector>

#include "report/incident/incident.h"

namespace biopsy {

// The findings as text, and everything as JSON or as one HTML page. Of several processes one is
// shown in full: the outlier, or else the largest.
class IncidentReport : public Report {
 public:
  struct Context {
    std::string taken_at;  // "2025-03-01 14:05:09 UTC"
    std::string version;   // of biopsy
    bool has_strings = false;
    std::vector<std::string> notes;
  };

  // There is at least one incident.
  IncidentReport(std::vector<Incident> incidents, Context context);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  const Incident& shown() const { return incidents_[shown_]; }
  void choose_outlier();
  std::string headline() const;
  Document describe_processes() const;

  // The alarming first, and last the parts that are missing.
  std::vector<Incident::Finding> findings() const;

  std::vector<Incident> incidents_;
  Context context_;
  size_t shown_ = 0;
  std::string outlier_reason_;  // empty if none stands out
};

}  // namespace biopsy
