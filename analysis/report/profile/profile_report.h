#pragma once

#include <array>

#include "profile/queries/filter.h"
#include "profile/queries/packages.h"
#include "report/report.h"

namespace biopsy {

// Where the time goes: by package, by function, and around one function.
class ProfileReport : public Report {
 public:
  struct View {
    ProfileFilter filter;
    std::string function;  // whose callers and callees to show
    bool inverted = false;
    std::optional<uint64_t> most_rows;
  };

  ProfileReport(Recording recording, View view);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

  // The parts of document() that a live view redraws.
  Paragraph summarize() const;
  Table function_table() const;

 private:
  struct Neighbour {
    const CallGraph::Function* function;
    const CallGraph::Call* call;
  };

  // One request's, thread's, fiber's or process's part.
  struct Group {
    std::string label;
    CallGraph graph;
    std::vector<MethodShare> methods;
    std::array<double, std::size(kActivities)> split{};
  };

  struct Repeat {
    std::string sql;
    uint64_t times = 0;
  };

  const Measure& measure() const { return recording_.profile.measures()[0]; }
  bool is_split() const { return !groups_.empty(); }
  std::optional<uint64_t> samples() const;
  bool samples_are_measure() const;
  std::optional<Profile> without_idle_threads();
  void split_into_groups(const Profile& profile);
  const CallGraph::Function* chosen_function() const;
  std::vector<Neighbour> neighbours(const CallGraph::Function& function, bool callers) const;

  Table package_table() const;
  Table group_table() const;
  Table method_table() const;
  Table request_table(size_t most_rows) const;
  std::vector<Repeat> repeats_in(const Group& group) const;
  Paragraph describe_repeats(size_t most_rows) const;
  void write_request(JsonWriter& json, const Group& group) const;
  void describe_function(Document& document) const;
  void write_functions(JsonWriter& json, const CallGraph& graph) const;

  Recording recording_;
  View view_;
  CallGraph graph_;
  double whole_ = 0;
  double idle_ = 0;  // which is not in that
  std::optional<double> idle_threads_;
  std::vector<MethodShare> methods_;
  std::vector<PackageShare> packages_;
  std::vector<Group> groups_;  // the largest first
};

// A few lines and the top of the tables, for a recording that is still going on.
Document describe_top(const Recording& recording, const ProfileReport::View& view);

}  // namespace biopsy
