#pragma once

#include "profile/queries/diff.h"
#include "report/profile/profile_report.h"

namespace biopsy {

class ProfileDiffReport : public Report {
 public:
  ProfileDiffReport(Recording before, Recording after, ProfileReport::View view,
                    Comparison comparison);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  Table table_of(std::span<const ProfileDiff::Row> rows, const std::string& title) const;

  Recording before_;
  Recording after_;
  ProfileReport::View view_;
  Comparison comparison_;
  ProfileDiff diff_;
};

}  // namespace biopsy
