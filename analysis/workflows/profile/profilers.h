#pragma once

#include <map>
#include <mutex>

#include "profile/profiler.h"
#include "runtime/abilities.h"
#include "workflows/process_tree/family.h"

namespace biopsy {

struct ProfilePlan {
  ProfileOptions options;
  bool is_exact = false;
  bool tells_processes_apart = false;  // however many there are

  Duration period() const { return Duration(std::chrono::seconds(1)) / options.rate; }
};

// A profiler for each program that a Family finds. Each fills a recording of its own, so one can be
// opened or finished while the others tick.
class Profilers : public Family::Listener {
 public:
  Profilers(ProfilePlan plan, const ProcessTable& processes, Monitor& monitor)
      : plan_(std::move(plan)), processes_(processes), monitor_(monitor) {}

  // Throws an Error if the runtime has no profiler of the plan's kind.
  void check(const Runtime& runtime, const Target& target) const;

  void take(int pid, std::shared_ptr<Target> target, const Runtime& runtime) override;
  void drop(int pid) override;

  // The one call for a sampler's thread.
  void tick();

  // Serves the profilers, and finishes those that have stopped.
  void meanwhile();

  uint64_t programs_taken() const { return programs_taken_; }
  bool has_all_calls() const;

  // Of a profiler that failed while its program went on, or where none read anything.
  const std::optional<Error>& breakdown() const {
    return breakdown_ || has_read_any_ ? breakdown_ : unread_;
  }

  // Whether the last profiler has stopped of its own accord, while its program went on.
  bool has_given_up() const { return active_.empty() && has_given_up_; }

  Recording so_far();
  Recording finish();

 private:
  struct Active {
    std::shared_ptr<Target> target;
    std::string program;
    std::string label;
    ProfileOptions options;
    Recording recording;
    std::unique_ptr<Profiler> profiler;
    bool has_stopped = false;
    bool is_incomplete = false;  // its finish() failed
    std::optional<Error> failure;
  };

  Recording blank() const;
  void keep(int pid, Active& active);
  void note_missed_ticks();

  ProfilePlan plan_;
  const ProcessTable& processes_;
  Monitor& monitor_;
  Recording finished_ = blank();
  uint64_t programs_taken_ = 0;
  uint64_t programs_kept_ = 0;
  bool has_given_up_ = false;
  std::optional<Error> breakdown_;
  std::optional<Error> unread_;
  bool has_read_any_ = false;
  Clock::time_point next_service_;

  // Only the command's thread adds to the map or takes from it, so it may walk it without the lock.
  std::mutex mutex_;
  std::map<int, std::unique_ptr<Active>> active_;
  uint64_t ticks_ = 0;
  std::optional<Clock::time_point> last_tick_;
  Duration time_ticking_{};
};

}  // namespace biopsy
