#include "workflows/profile/profile_run.h"

#include <fmt/core.h>

#include <atomic>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

// How often we look for an exec or a child.
constexpr Duration kWhileChanging = 4ms;
constexpr Duration kWhileSteady = 50ms;

constexpr Duration kTimeToStart = 3s;
constexpr Duration kShowInterval = 1s;

std::shared_ptr<Target> target_of(const WorkflowContext& context, const ProfileRun& run) {
  if (run.target == nullptr) return context.open_target();
  return {std::shared_ptr<Target>(), run.target};  // borrowed from the caller
}

class Recorder {
 public:
  Recorder(WorkflowContext& context, const ProfileRun& run)
      : context_(context),
        run_(run),
        root_(target_of(context, run)),
        profilers_(run.plan, live_process_of(*root_).processes(), context.monitor()),
        family_(
            context, root_,
            run.with_children ? Family::Reach::kAllDescendants : Family::Reach::kThroughWrappers,
            profilers_) {}

  Recording record() {
    begin();
    context_.announce_recording(*root_, run_.duration);
    start_ = Clock::now();
    next_show_ = start_ + kShowInterval;
    // A daemon's parent exits, and then one of the others keeps the time.
    std::shared_ptr<Target> target = root_;
    while (target && run_along(*target) == SampledRun::End::kExited && run_.with_children) {
      family_.look();
      target = family_.open_survivor();
    }
    const Duration elapsed = Clock::now() - start_;
    return completed(profilers_.finish(), elapsed);
  }

 private:
  // One process that was there before us is ready now or never.
  void begin() {
    if (run_.with_children) return family_.look();
    const Runtime* runtime =
        run_.is_started_by_us ? context_.runtimes().find(*root_) : &root_runtime();
    if (runtime != nullptr) profilers_.check(*runtime, *root_);
    family_.look();
    if (!run_.is_started_by_us) give_up_after(0s);
  }

  const Runtime& root_runtime() const {
    if (const Runtime* runtime = context_.runtimes().find(*root_)) return *runtime;
    try {
      return context_.runtimes().detect(*root_);
    } catch (const Error& error) {
      throw Error(error.what(), "If that only starts the service, add --children.");
    }
  }

  void give_up_after(Duration patience) const {
    if (run_.with_children || profilers_.programs_taken() > 0) return;
    if (const auto failure = family_.root_failure(patience)) throw Error(*failure);
  }

  SampledRun::End run_along(Target& target) {
    LiveProcess& process = live_process_of(target);
    const auto keep_pace = [&] {
      process.follow_closely(family_.is_changing() ? kWhileChanging : kWhileSteady);
    };
    const Sampler sampler{.interval = run_.plan.period(),
                          .jittered = !run_.plan.is_exact,
                          .tick =
                              [&] {
                                profilers_.tick();
                                return !has_enough_;
                              },
                          .meanwhile =
                              [&] {
                                meanwhile();
                                keep_pace();
                              }};
    std::optional<Duration> left = run_.duration;
    if (left) *left -= Clock::now() - start_;
    if (left && *left <= 0s) return SampledRun::End::kElapsed;
    keep_pace();
    return target.run_with(sampler, left, context_.monitor()).end;
  }

  void meanwhile() {
    if (run_.meanwhile) run_.meanwhile();
    profilers_.meanwhile();
    family_.look();
    give_up_after(kTimeToStart);
    const bool is_pointless =
        profilers_.has_given_up() && !run_.with_children && !run_.is_started_by_us;
    if (is_pointless || profilers_.has_all_calls()) has_enough_ = true;
    if (run_.show_so_far && Clock::now() >= next_show_) {
      next_show_ = Clock::now() + kShowInterval;
      Recording recording = profilers_.so_far();
      describe(recording, Clock::now() - start_);
      run_.show_so_far(recording);
    }
  }

  void describe(Recording& recording, Duration elapsed) const {
    recording.source = root_->name() + (run_.with_children ? " and its descendants" : "");
    recording.profile.duration = elapsed;
  }

  Recording completed(Recording recording, Duration elapsed) const {
    const std::vector<std::string> left_out = family_.left_out();
    if (profilers_.programs_taken() == 0) throw nothing_profiled(left_out);
    if (profilers_.breakdown() && recording.profile.weighted_stacks().empty()) {
      throw Error(*profilers_.breakdown());
    }
    describe(recording, elapsed);
    recording.exit_status = root_->exit_status();
    if (run_.plan.is_exact && run_.is_started_by_us) {
      recording.notes.emplace_back(
          "Hooks can be added only once Ruby runs, so the program's first calls may be missing.");
    }
    recording.notes.insert(recording.notes.end(), left_out.begin(), left_out.end());
    return recording;
  }

  Error nothing_profiled(const std::vector<std::string>& left_out) const {
    const std::optional<int> status = root_->exit_status();
    const std::string ending = status ? fmt::format(" It exited with status {}.", *status) : "";
    if (!left_out.empty()) {
      return Error(fmt::format("nothing of {} could be profiled.{}", root_->name(), ending),
                   join(left_out, " "));
    }
    return Error(fmt::format("neither {} nor a descendant was seen to run Ruby or Crystal.{}",
                             root_->name(), ending),
                 "Name the service's own process with -p PID.");
  }

  WorkflowContext& context_;
  const ProfileRun& run_;
  std::shared_ptr<Target> root_;
  Profilers profilers_;
  Family family_;
  Clock::time_point start_;
  Clock::time_point next_show_;
  std::atomic<bool> has_enough_ = false;
};

}  // namespace

Recording record_profile(WorkflowContext& context, const ProfileRun& run) {
  return Recorder(context, run).record();
}

}  // namespace biopsy
