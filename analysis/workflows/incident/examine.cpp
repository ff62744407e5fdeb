#include "workflows/incident/examine.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/budget/budget.h"
#include "base/text.h"
#include "runtime/heap_reader.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/incident/diagnoses.h"
#include "workflows/leaks/process_growth.h"
#include "workflows/profile/profile_run.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestFiberWatch = 2s;
constexpr int kMostTrendSamples = 400;
constexpr size_t kLongestTitle = 48;

// Contents that were not asked for are never kept, so nothing later can let them out.
HeapColumns columns_of(const ExaminationPlan& plan) {
  HeapColumns columns = kLeakColumns;
  if (plan.with_strings) columns.text_bytes = HeapColumns().text_bytes;
  return columns;
}

class Examiner {
 public:
  Examiner(WorkflowContext& context, Target& target, ExaminationPlan plan)
      : context_(context),
        monitor_(context.monitor()),
        target_(target),
        runtime_(context.runtimes().detect(target_)),
        plan_(std::move(plan)),
        growth_(context, runtime_, target, {.symbols_file = plan_.symbols_file},
                columns_of(plan_)) {}

  Examination run() && {
    const LiveProcess& process = live_process_of(target_);
    found_.pid = process.pid();
    found_.title = shorten(trim(process.processes().title(process.pid())), kLongestTitle);
    found_.runtime = runtime_.name();
    context_.tell(fmt::format("Reading the fibers and the heap of {}.", target_.name()));
    note_resident();
    attempt(found_.fibers.left_out, [&] { look_at_gvl(); });

    // A heap before and after each of the two steps, since it takes three to see steady growth.
    take_heap();
    const std::shared_ptr<Heap> first = growth_.snapshots().newest();
    if (!found_.fibers.found) attempt(found_.fibers.left_out, [&] { look_at_fibers(); });
    if (first) take_heap();
    growth_.make_room();
    attempt(found_.cpu.left_out, [&] { profile(); });
    take_heap();
    const std::shared_ptr<Heap> last = growth_.snapshots().newest();  // judging lets go of it
    judge_heaps(first, last);
    return std::move(found_);
  }

 private:
  // Without the last, it has exited or grown too large to copy, and cannot be asked for a name.
  void judge_heaps(const std::shared_ptr<Heap>& first, const std::shared_ptr<Heap>& last) {
    if (const auto& heap = last ? last : first) {
      found_.heap = {.found = HeapFinding{heap, find_main_holder(*heap, monitor_)}};
      if (found_.heap.found->holder && last) name(*found_.heap.found->holder, heap->graph());
    } else {
      found_.heap.left_out = found_.growth.left_out;
    }
    if (last) found_.resident = growth_.resident();
    if (first && last) {
      found_.growth = {.found = judge_growth(*first, *last, growth_.judge(), monitor_)};
    } else {
      found_.unexplained_growth = growth_.steady_growth();
    }
  }

  void attempt(std::string& left_out, const std::function<void()>& work) {
    const auto leave_out = [&](const Error& error) {
      monitor_.check();  // --timeout ends the whole command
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
    note_resident();
  }

  // So that no copy waits in vain for the GVL.
  void look_at_gvl() {
    FiberLooks looks(runtime_, target_, {.symbols_file = plan_.symbols_file}, monitor_);
    FiberSnapshot snapshot = looks.look_at_gvl();
    context_.add_pause(snapshot.pause);
    if (has_verdict(snapshot, Fiber::Stuck::kBlocksGvl)) found_.fibers.found = std::move(snapshot);
  }

  void look_at_fibers() {
    found_.fibers.left_out.clear();
    FiberLooks looks(runtime_, target_, {.symbols_file = plan_.symbols_file}, monitor_);
    const Duration duration = std::min(plan_.duration, kLongestFiberWatch);
    FiberSnapshot snapshot = looks.look_for(duration);
    ran_ += duration;
    context_.add_pause(snapshot.pause);
    found_.fibers.found = std::move(snapshot);
  }

  void take_heap() {
    attempt(found_.growth.left_out, [&] {
      if (found_.fibers.found && has_verdict(*found_.fibers.found, Fiber::Stuck::kBlocksGvl)) {
        throw gvl_is_blocked();
      }
      growth_.take_snapshot(target_.stands_still() ? ran_ : Duration(Clock::now() - start_));
    });
  }

  void name(MainHolder& holder, const HeapGraph& graph) {
    const auto* namer = runtime_.find<HolderNamer>();
    if (namer == nullptr) return;
    std::vector<Address> path;
    for (const NodeId node : holder.path.objects) path.push_back(graph.address(node));
    Duration pause{};
    holder.variable = namer->name_holders(target_, {path}, pause, monitor_).at(0);
    context_.add_pause(pause);
  }

  void profile() {
    const auto follow_memory = [&] {
      if (Clock::now() - last_noted_ >= plan_.duration / kMostTrendSamples) note_resident();
    };
    Recording recording =
        record_profile(context_, {.plan = {.options = {.symbols_file = plan_.symbols_file}},
                                  .duration = plan_.duration,
                                  .meanwhile = follow_memory,
                                  .target = &target_});
    ran_ += recording.profile.duration;
    if (recording.pause) context_.add_pause(*recording.pause);
    found_.cpu.found = judge_cpu(std::move(recording));
  }

  void note_resident() {
    last_noted_ = Clock::now();
    growth_.read_size();
    if (const auto usage = live_process_of(target_).processes().usage(found_.pid)) {
      found_.trend.push_back({last_noted_ - start_, usage->resident_bytes});
    }
  }

  WorkflowContext& context_;
  Monitor& monitor_;
  Target& target_;
  const Runtime& runtime_;
  ExaminationPlan plan_;
  ProcessGrowth growth_;
  Duration ran_{};  // a debugger's process does not run while we work
  Examination found_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_noted_ = start_;
};

}  // namespace

Examination examine(WorkflowContext& context, Target& target, const ExaminationPlan& plan) {
  return Examiner(context, target, plan).run();
}

}  // namespace biopsy
