#pragma once

#include <functional>

#include "commands/cli/invocation.h"
#include "report/cluster/cluster_report.h"
#include "workflows/process_tree/turns.h"

namespace biopsy {

// A process and those of its descendants that run Ruby or Crystal, for --children.
class Cluster {
 public:
  // Examines each in turn. One that fails gets a row that says why; throws if all do. Before that,
  // `watch` may look at them all over one interval.
  Cluster(Invocation& invocation, const std::function<ProcessResult(Target&, int pid)>& examine,
          const std::function<void(Turns&)>& watch = nullptr);

  // A sentence for each process that has no result, for a command with a report of its own.
  std::vector<std::string> left_out() const;

  std::unique_ptr<Report> report(std::unique_ptr<Report> merged, bool fails_on_alarm = false) &&;

 private:
  std::vector<ClusterMember> members_;
  std::vector<std::string> notes_;
};

// Whether a child process of it runs Ruby or Crystal.
bool has_workers(const Invocation& invocation, const Target& target);

// Each throws a UsageError if any of these was asked for.
void forbid_with_children(const Arguments& arguments, const std::vector<Option>& options);
void forbid_with_children(const Invocation& invocation, const std::vector<Format>& formats);

UsageError children_of_a_file();

}  // namespace biopsy
