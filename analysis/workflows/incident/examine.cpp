#include "workflows/incident/examine.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/budget/budget.h"
#include "base/text.h"
#include "profile/queries/filter.h"
#include "runtime/heap_reader.h"
#include "target/crash/death.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/incident/diagnoses.h"
#include "workflows/leaks/process_growth.h"
#include "workflows/profile/profile_run.h"
#include "workflows/watch/limit_trends.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestFiberWatch = 2s;
constexpr int kMostTrendSamples = 400;
constexpr uint64_t kMostObjectsKept = 3'000'000;  // of a cluster's first heaps together
constexpr size_t kLongestTitle = 48;

// Contents that were not asked for are never kept, so nothing later can let them out.
HeapColumns columns_of(const ExaminationPlan& plan) {
  HeapColumns columns = kLeakColumns;
  if (plan.with_strings) columns.text_bytes = HeapColumns().text_bytes;
  return columns;
}

void attempt(std::string& left_out, Monitor& monitor, const std::function<void()>& work) {
  const auto leave_out = [&](const Error& error) {
    monitor.check();  // --timeout ends the whole command
    left_out = trim(fmt::format("{} {}", error.what(), error.next_step()));
  };
  try {
    work();
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    leave_out(error);
  } catch (const OverBudget& refusal) {
    leave_out(refusal.error());
  }
}

class Examiner {
 public:
  Examiner(WorkflowContext& context, Target& target, ExaminationPlan plan)
      : context_(context),
        monitor_(context.monitor()),
        target_(target),
        runtime_(context.runtimes().detect(target_)),
        plan_(std::move(plan)),
        growth_(context, runtime_, target, {.symbols_file = plan_.symbols_file}, columns_of(plan_)),
        limits_(live_process_of(target), std::chrono::hours(24)) {}

  // A heap comes before and after each of two steps, since it takes three to see steady growth.
  // The first is kept whole, to be compared with the last, if it has at most so many objects.
  void begin(uint64_t most_kept) {
    const LiveProcess& process = live_process_of(target_);
    found_.pid = process.pid();
    found_.title = shorten(trim(process.processes().title(process.pid())), kLongestTitle);
    found_.runtime = runtime_.name();
    context_.tell(fmt::format("Reading the fibers and the heap of {}.", target_.name()));
    note_resident();
    look_at_requests();
    take_heap();
    first_ = growth_.snapshots().newest();
    has_first_ = first_ != nullptr;
    if (first_ && first_->graph().object_count() > most_kept) first_.reset();
    growth_.make_room();
    attempt(found_.fibers.left_out,
            [&] { looks_.emplace(runtime_, target_, fiber_options(), monitor_); });
  }

  void look_early() {
    if (looks_ && found_.fibers.left_out.empty()) {
      attempt(found_.fibers.left_out, [&] { looks_->look_early(); });
    }
  }

  void look_last(Duration watched) {
    ran_ += watched;
    if (looks_ && found_.fibers.left_out.empty()) {
      attempt(found_.fibers.left_out, [&] {
        found_.fibers.found = looks_->look_last();
        context_.add_pause(found_.fibers.found->pause);
      });
    }
    if (has_first_) take_heap();
    growth_.make_room();
  }

  bool wants_looks() const { return looks_.has_value(); }

  void follow_memory() {
    if (Clock::now() - last_noted_ >= plan_.duration / kMostTrendSamples) note_resident();
  }

  // A shared profile is of the other processes too.
  Examination finish(Examination::Part<Recording>& profile, bool is_shared) {
    found_.cpu.left_out = profile.left_out;
    if (profile.found && is_shared &&
        std::ranges::count(profile.found->profiled_pids, found_.pid) == 0) {
      found_.cpu.left_out =
          trim("Its stacks could not be sampled. " + join(profile.found->notes, " "));
    } else if (profile.found) {
      ran_ += profile.found->profile.duration;
      found_.cpu.found =
          judge_cpu(is_shared ? own_part(*profile.found) : *std::move(profile.found));
    }
    // By now the time for which they have been seen says more.
    if (found_.serving &&
        std::ranges::any_of(found_.serving->serving.requests, &Request::age_is_least))
      look_at_requests();
    std::string unused;
    attempt(unused, [&] { found_.malloc = growth_.read_malloc(); });
    take_heap();
    const std::shared_ptr<Heap> last = growth_.snapshots().newest();  // judging lets go of it
    judge_heaps(std::exchange(first_, nullptr), last);
    growth_.make_room();
    return std::move(found_);
  }

 private:
  // Without the last, it has exited or grown too large to copy.
  void judge_heaps(const std::shared_ptr<Heap>& first, const std::shared_ptr<Heap>& last) {
    if (const auto& heap = last ? last : first) {
      found_.heap = {.found = HeapFinding{heap, find_main_holder(*heap, monitor_)}};
    } else {
      found_.heap.left_out = found_.growth.left_out;
    }
    if (last) found_.resident = growth_.resident();
    if (has_first_ && last) {
      found_.growth = {.found = judge_growth(first.get(), *last, growth_.judge(), monitor_)};
    } else {
      found_.unexplained_growth = growth_.steady_growth();
    }
  }

  void attempt(std::string& left_out, const std::function<void()>& work) {
    biopsy::attempt(left_out, monitor_, work);
    note_resident();
  }

  FiberOptions fiber_options() const {
    return {.symbols_file = plan_.symbols_file, .requests = RequestDetail::kNames};
  }

  void look_at_requests() {
    std::string left_out;  // which the fibers' part then says too
    attempt(left_out, [&] {
      FiberOptions options = fiber_options();
      options.reachability = false;
      options.serving_only = true;
      FiberSnapshot snapshot = FiberLooks(runtime_, target_, options, monitor_).look_once(&ages_);
      context_.add_pause(snapshot.pause);
      if (!found_.serving || !snapshot.serving.requests.empty())
        found_.serving = std::move(snapshot);
    });
  }

  void take_heap() {
    attempt(found_.growth.left_out, [&] {
      growth_.take_snapshot(target_.stands_still() ? ran_ : Duration(Clock::now() - start_));
    });
  }

  Recording own_part(const Recording& all) const {
    const std::string label = fmt::format("{} ", found_.pid);
    Recording own = all.with(only(all.profile, [&](StackId /*stack*/, const Owner& owner) {
      return owner.process.starts_with(label);
    }));
    own.source = target_.name();
    own.profile.duration = all.profile.duration;
    own.notes = all.notes;
    return own;
  }

  void note_resident() {
    last_noted_ = Clock::now();
    growth_.read_size();
    if (const auto usage = live_process_of(target_).processes().usage(found_.pid)) {
      found_.trend.push_back({last_noted_ - start_, usage->resident_bytes});
      found_.limits = limits_.read();
    }
  }

  WorkflowContext& context_;
  Monitor& monitor_;
  Target& target_;
  const Runtime& runtime_;
  ExaminationPlan plan_;
  ProcessGrowth growth_;
  LimitTrends limits_;
  RequestAges ages_;
  std::optional<FiberLooks> looks_;
  std::shared_ptr<Heap> first_;
  bool has_first_ = false;  // though it may not have been kept
  Duration ran_{};          // a debugger's process does not run while we work
  Examination found_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_noted_ = start_;
};

}  // namespace

void examine(WorkflowContext& context, Turns& turns, const ExaminationPlan& plan,
             const std::function<void(Examination)>& take) {
  const bool is_shared = turns.size() > 1;
  std::vector<std::optional<Examiner>> examiners(turns.size());
  bool wants_looks = false;
  turns.each([&](size_t index) {
    Examiner& examiner = examiners[index].emplace(context, turns[index], plan);
    examiner.begin(is_shared ? kMostObjectsKept / turns.size() : UINT64_MAX);
    wants_looks = wants_looks || examiner.wants_looks();
  });

  const Duration watched = wants_looks ? std::min(plan.duration, kLongestFiberWatch) : Duration();
  std::string exit;  // which each process's last look then meets too
  if (wants_looks) {
    attempt(exit, context.monitor(), [&] {
      spread_looks(turns, watched, [&](size_t index) { examiners[index]->look_early(); });
    });
  }
  turns.each([&](size_t index) { examiners[index]->look_last(watched); });

  Examination::Part<Recording> profile;
  attempt(profile.left_out, context.monitor(), [&] {
    profile.found = record_profile(
        context,
        {.plan = {.options = {.symbols_file = plan.symbols_file},
                  .tells_processes_apart = is_shared},
         .duration = plan.duration,
         .with_children = is_shared,
         .meanwhile = [&] { turns.each([&](size_t index) { examiners[index]->follow_memory(); }); },
         .target = is_shared ? &turns.root() : &turns[0]});
    if (profile.found->pause) context.add_pause(*profile.found->pause);
  });
  turns.each([&](size_t index) { take(examiners[index]->finish(profile, is_shared)); });
}

Examination examine_core(WorkflowContext& context, Target& core, const ExaminationPlan& plan) {
  Monitor& monitor = context.monitor();
  const Runtime& runtime = context.runtimes().detect(core);
  const auto& process = dynamic_cast<const RecordedProcess&>(core);
  Examination found{.pid = process.pid(),
                    .title = shorten(trim(process.title()), kLongestTitle),
                    .runtime = std::string(runtime.name())};
  attempt(found.fibers.left_out, monitor, [&] {
    const FiberOptions options{.symbols_file = plan.symbols_file,
                               .requests = RequestDetail::kNames};
    found.serving = found.fibers.found = FiberLooks(runtime, core, options, monitor).look_once();
  });
  attempt(found.heap.left_out, monitor, [&] {
    const std::shared_ptr<Heap> heap =
        take_heap(runtime, core, {.symbols_file = plan.symbols_file}, columns_of(plan), monitor)
            .heap;
    found.heap.found = HeapFinding{heap, find_main_holder(*heap, monitor)};
  });
  found.growth.left_out = found.cpu.left_out = "A core is a single instant.";
  return found;
}

}  // namespace biopsy
