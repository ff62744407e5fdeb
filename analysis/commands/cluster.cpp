#include "commands/cluster.h"

#include <algorithm>

#include <fmt/core.h>

#include "commands/cli/shared_options.h"
#include "workflows/process_tree/family.h"

namespace biopsy {
namespace {

constexpr const char* kNameOne =
    "Find the process with --children first, and then name it with -p.";

class Roll : public Family::Listener {
 public:
  void take(int pid, std::shared_ptr<Target> target, const Runtime& /*runtime*/) override {
    targets.emplace_back(pid, std::move(target));
  }
  void drop(int /*pid*/) override {}

  std::vector<std::pair<int, std::shared_ptr<Target>>> targets;
};

}  // namespace

Cluster::Cluster(Invocation& invocation,
                 const std::function<ProcessResult(Target&, int pid)>& examine,
                 const std::function<void(Turns&)>& watch) {
  forbid_with_children(invocation.arguments(), {options::kCore, options::kLast});
  const std::shared_ptr<Target> root = invocation.open_target();
  const LiveProcess& parent = live_process_of(*root);
  Roll roll;
  Family family(invocation, root, Family::Reach::kAllDescendants, roll);
  family.look();
  notes_ = family.left_out();

  Error failure(fmt::format("neither {} nor any of its descendants can be read as Ruby or Crystal.",
                            root->name()),
                notes_.empty() ? "Check the pid with: ps --forest -g PID" : notes_.front());
  std::vector<Target*> targets;
  targets.reserve(roll.targets.size());
  for (const auto& [pid, target] : roll.targets) targets.push_back(target.get());
  Turns turns(*root, std::move(targets), invocation.monitor());
  if (watch && turns.size() > 0) watch(turns);

  bool has_result = false;
  for (const auto& [pid, target] : roll.targets) {
    ClusterMember& member = members_.emplace_back(
        ClusterMember{pid, parent.processes().title(pid), pid == parent.pid()});
    try {
      if (const auto& earlier = turns.failure_of(members_.size() - 1)) throw Error(*earlier);
      member.result = examine(*target, pid);
      has_result = true;
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      invocation.monitor().check();  // --timeout ends the command, not just this process's turn
      member.error = error.what();
      failure = error;
    }
  }
  if (!has_result) throw Error(failure);
}

std::vector<std::string> Cluster::left_out() const {
  std::vector<std::string> sentences = notes_;
  for (const ClusterMember& member : members_) {
    if (member.result) continue;
    sentences.push_back(describe_left_out(member.pid, member.error));
  }
  return sentences;
}

std::unique_ptr<Report> Cluster::report(std::unique_ptr<Report> merged, bool fails_on_alarm) && {
  return std::make_unique<ClusterReport>(std::move(members_), std::move(notes_), std::move(merged),
                                         fails_on_alarm);
}

bool has_workers(const Invocation& invocation, const Target& target) {
  const auto* process = dynamic_cast<const LiveProcess*>(&target);
  if (process == nullptr) return false;
  return std::ranges::any_of(process->processes().children(process->pid()), [&](int child) {
    try {
      return invocation.runtimes().find(*invocation.open_process(child)) != nullptr;
    } catch (const Error&) {
      return false;  // it has exited, or is not ours to read
    }
  });
}

void forbid_with_children(const Arguments& arguments, const std::vector<Option>& options) {
  for (const Option& option : options) {
    if (!arguments.has(option)) continue;
    throw UsageError(fmt::format("--{} cannot go with --children.", option.name), kNameOne);
  }
}

void forbid_with_children(const Invocation& invocation, const std::vector<Format>& formats) {
  for (const Format format : formats) {
    if (!invocation.writes(format)) continue;
    throw UsageError(
        fmt::format("--children cannot write {}, which shows one heap.", name_of(format)),
        kNameOne);
  }
}

UsageError children_of_a_file() {
  return UsageError("--children is for a process, not for a file.", "Name the parent with -p PID.");
}

}  // namespace biopsy
