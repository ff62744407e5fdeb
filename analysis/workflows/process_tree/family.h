#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "target/live_process.h"
#include "workflows/context.h"

namespace biopsy {

std::string describe_left_out(int pid, std::string_view reason);

// Throws a UsageError for a core.
LiveProcess& live_process_of(Target& target);

// The Ruby and Crystal programs that a process and its descendants run, as they come and go. Each
// is opened as a Target and handed to a Listener. For the command's thread only.
class Family {
 public:
  enum class Reach : uint8_t {
    kThroughWrappers,  // only the children of what is neither Ruby nor Crystal
    kAllDescendants,
  };

  class Listener {
   public:
    virtual ~Listener() = default;

    // After an Error the program is offered again, ever less often, since it may still be starting.
    virtual void take(int pid, std::shared_ptr<Target> target, const Runtime& runtime) = 0;

    // The program that it took has exited, or called exec.
    virtual void drop(int pid) = 0;
  };

  Family(const WorkflowContext& context, std::shared_ptr<Target> root, Reach reach,
         Listener& listener);

  // Catches up with what has happened since the last look.
  void look();

  // Whether a program has only just begun, so that the next look should come soon.
  bool is_changing() const;

  // Why the root's present program was not taken, once it has had `patience` to start.
  std::optional<Error> root_failure(Duration patience) const;

  // A process that has run Ruby or Crystal and has not exited; null if there is none.
  std::shared_ptr<Target> open_survivor() const;

  // One sentence for each program that was never taken, or for many of them.
  std::vector<std::string> left_out() const;

 private:
  struct Member {
    std::string program;
    Clock::time_point since = Clock::now();
    Clock::time_point last_try = since;
    Clock::time_point next_try = since;
    std::optional<Clock::time_point> last_had_runtime;  // in this program or an earlier one
    bool has_runtime = false;
    bool is_taken = false;
    bool is_refused = false;  // by a safeguard, so it is not tried again
    std::optional<Error> failure;
  };

  void notice_ends();
  void find_children();
  bool is_out_of_reach(const Member& parent, int child) const;
  void offer(int pid, Member& member);
  void retire(int pid, const Member& member);
  std::shared_ptr<Target> open(int pid) const;

  const WorkflowContext& context_;
  std::shared_ptr<Target> root_;
  int root_pid_;
  const ProcessTable& processes_;
  Reach reach_;
  Listener& listener_;
  std::map<int, Member> members_;
  bool is_first_look_ = true;
  Clock::time_point next_search_;
  std::vector<std::string> failures_;
  uint64_t unlisted_failures_ = 0;
  uint64_t too_brief_ = 0;
};

}  // namespace biopsy
