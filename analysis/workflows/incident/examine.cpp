#include "workflows/incident/examine.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/budget/budget.h"
#include "base/text.h"
#include "runtime/heap_reader.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/incident/diagnoses.h"
#include "workflows/leaks/resident_size.h"
#include "workflows/profile/profile_run.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestFiberWatch = 2s;
constexpr int kMostTrendSamples = 400;
constexpr size_t kLongestTitle = 48;

class Examiner {
 public:
  Examiner(WorkflowContext& context, Target& target, ExaminationPlan plan)
      : context_(context),
        monitor_(context.monitor()),
        target_(target),
        runtime_(context.runtimes().detect(target_)),
        plan_(std::move(plan)) {}

  Examination run() && {
    const LiveProcess& process = live_process_of(target_);
    found_.pid = process.pid();
    found_.title = shorten(trim(process.processes().title(process.pid())), kLongestTitle);
    found_.runtime = runtime_.name();
    context_.tell(fmt::format("Reading the fibers and the heap of {}.", target_.name()));
    note_resident();
    attempt(found_.fibers.left_out, [&] { look_at_fibers(); });

    TimedHeap first;
    TimedHeap last;
    attempt(found_.growth.left_out, [&] { first = take(); });
    attempt(found_.cpu.left_out, [&] { profile(); });
    attempt(first.heap ? found_.growth.left_out : found_.heap.left_out, [&] { last = take(); });

    // Without the last, it has exited or grown too large to copy, and cannot be asked for a name.
    if (last.heap) found_.resident = explain_resident_size(runtime_, target_, *last.heap, monitor_);
    if (const auto heap = last.heap ? last.heap : first.heap) {
      std::optional<MainHolder> holder = find_main_holder(*heap, monitor_);
      if (holder && last.heap) name(*holder, heap->graph());
      found_.heap.found = HeapFinding{heap, std::move(holder)};
    }
    if (first.heap && last.heap) {
      found_.growth.found = judge_growth(*first.heap, *last.heap, last.at - first.at, monitor_);
    }
    return std::move(found_);
  }

 private:
  struct TimedHeap {
    Clock::time_point at;
    std::shared_ptr<Heap> heap;
  };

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

  void look_at_fibers() {
    FiberLooks looks(runtime_, target_, {.symbols_file = plan_.symbols_file}, monitor_);
    FiberSnapshot snapshot = looks.look_for(std::min(plan_.duration, kLongestFiberWatch));
    context_.add_pause(snapshot.pause);
    found_.fibers.found = std::move(snapshot);
  }

  // Contents that were not asked for are never kept, so nothing later can let them out.
  TimedHeap take() {
    HeapColumns columns{.edge_notes = true, .sites = true};
    if (!plan_.with_strings) columns.text_bytes = 0;
    const Clock::time_point at = Clock::now();
    const TakenHeap taken =
        take_heap(runtime_, target_, {.symbols_file = plan_.symbols_file}, columns, monitor_);
    context_.add_pause(taken.pause);
    return {at, taken.heap};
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
    if (recording.pause) context_.add_pause(*recording.pause);
    found_.cpu.found = judge_cpu(std::move(recording));
  }

  void note_resident() {
    last_noted_ = Clock::now();
    if (const auto usage = live_process_of(target_).processes().usage(found_.pid)) {
      found_.trend.push_back({last_noted_ - start_, usage->resident_bytes});
    }
  }

  WorkflowContext& context_;
  Monitor& monitor_;
  Target& target_;
  const Runtime& runtime_;
  ExaminationPlan plan_;
  Examination found_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_noted_ = start_;
};

}  // namespace

Examination examine(WorkflowContext& context, Target& target, const ExaminationPlan& plan) {
  return Examiner(context, target, plan).run();
}

}  // namespace biopsy
