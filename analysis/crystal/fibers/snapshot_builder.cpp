#include "crystal/fibers/snapshot_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/numbers.h"
#include "crystal/fibers/activity.h"
#include "crystal/fibers/context_switch.h"
#include "crystal/fibers/prefault.h"
#include "crystal/fibers/waits/waits.h"
#include "crystal/symbols/symbolizer.h"

namespace biopsy::crystal {
namespace {

using State = Fiber::State;

class SnapshotBuilder {
 public:
  SnapshotBuilder(const Target& target, const Modules& modules, const Layout& layout,
                  const FiberSample& sample)
      : target_(target),
        layout_(layout),
        sample_(sample),
        unwinder_(make_unwinder(target, modules)),
        processor_(target.processor()),
        symbolizer_(modules, *modules.executable()) {
    snapshot_.standard_library = symbolizer_.standard_library();
    snapshot_.fibers.reserve(sample.fibers.size());
    prefault(snapshot_.fibers.data(), sample.fibers.size() * sizeof(Fiber));
    for (const SampledScheduler& each : sample.scheduling.schedulers) {
      if (each.run_queue) queued_.insert(each.run_queue->begin(), each.run_queue->end());
      loop_fibers_.insert(each.loop_fiber);
      // Without lines, nothing but its work tells the runtime's thread from the program's.
      if (!snapshot_.standard_library.empty() || each.run_queue || each.name == kMonitorThread) {
        thread_fibers_.insert(each.thread_fiber);
      }
    }
    for (const SampledFiber& fiber : sample.fibers) {
      if (fiber.thread == nullptr) continue;
      const ThreadTop thread = running_top(target, fiber.stack, fiber.thread->registers);
      running_tops_[fiber.address] = thread.top;
      being_entered_.insert(thread.entering);
    }
  }

  void add(const SampledFiber& sampled) {
    Fiber fiber{.id = sampled.address, .name = sampled.name};
    if (sampled.thread != nullptr) fiber.thread = sampled.thread->id;
    if (sampled.proc != layout_.main_proc) fiber.spawn_site = intern_site(sampled.proc);

    const std::optional<StackTop> top = top_of(sampled);
    if (!top) {
      fiber.stack = intern_stack({.error = why_unreadable(sampled)});
    } else if (is_unstarted(*top, sampled.stack_bottom)) {
      fiber.stack = intern_stack({});
      fiber.state = State::kNew;
    } else {
      fiber.stack = intern_stack(unwinder_->unwind(*top, sampled.stack, sampled.stack_bottom));
    }
    fiber.is_runtimes = is_runtimes(sampled, activities_[fiber.stack]);
    if (top && fiber.state != State::kNew) set_state(sampled, activities_[fiber.stack], fiber);
    if (fiber.wait && fiber.wait->kind == Wait::Kind::kOther && !sampled.has_moved &&
        !sampled.evidence.on_condition && activities_[fiber.stack].in_mutex_or_channel) {
      ++unread_waits_;
    }
    if (fiber.wait && activities_[fiber.stack].in_ring && !sampled.evidence.event &&
        !fiber.is_runtimes) {
      ++unread_calls_;
    }
    if (fiber.state == State::kRunning) running_[fiber.thread] = fiber.id;
    snapshot_.fibers.push_back(std::move(fiber));
  }

  FiberSnapshot finish() {
    for (const SampledScheduler& each : sample_.scheduling.schedulers) {
      const std::string scheduler = each.context.empty() ? "" : "execution context " + each.context;
      snapshot_.threads.push_back(
          {each.thread, each.name, scheduler, running_[each.thread], each.run_queue});
    }
    const auto is_parked = [](const Fiber& f) { return f.state == State::kWaiting; };
    const auto names_scheduler = [](const Activity& activity) { return activity.names_scheduler; };
    if (std::any_of(snapshot_.fibers.begin(), snapshot_.fibers.end(), is_parked) &&
        std::none_of(activities_.begin(), activities_.end(), names_scheduler)) {
      snapshot_.notes.emplace_back(
          "No frame names the scheduler, so a fiber that yields cannot be told from one whose "
          "sleep is over. Give --symbols the unstripped executable.");
    }
    if (unread_waits_ > 0) {
      snapshot_.notes.push_back(fmt::format(
          "The mutex or channel of {} cannot be read, so `deadlock` and `never-wakes` are left out "
          "there.",
          format_count(unread_waits_, "waiting fiber")));
    }
    if (unread_calls_ > 0) {
      snapshot_.notes.push_back(fmt::format(
          "Only the kernel knows the descriptor and time limit of {} through io_uring, so the "
          "check for long waits is left out there.",
          format_count(unread_calls_, "wait")));
    }
    return std::move(snapshot_);
  }

 private:
  bool is_being_entered(const SampledFiber& fiber) const {
    return being_entered_.contains(fiber.address + layout_.fiber.stack_top);
  }

  std::optional<StackTop> top_of(const SampledFiber& fiber) const {
    if (fiber.thread != nullptr) return running_tops_.at(fiber.address);
    if (!fiber.resumable && !is_being_entered(fiber)) return std::nullopt;
    return parked_top(processor_, fiber.stack, fiber.stack_top);
  }

  static std::string why_unreadable(const SampledFiber& fiber) {
    if (fiber.thread == nullptr && !fiber.resumable) {
      return "it is marked as running, but no thread is on its stack";
    }
    if (fiber.thread == nullptr && !fiber.stack_holds(fiber.stack_top)) {
      return "its saved stack pointer lies outside its stack";
    }
    return "its stack cannot be read";
  }

  bool is_runtimes(const SampledFiber& fiber, const Activity& activity) const {
    if (activity.has_own_code) return false;
    return activity.in_thread_pool || loop_fibers_.contains(fiber.address) ||
           thread_fibers_.contains(fiber.address) || (fiber.name && is_runtime_name(*fiber.name));
  }

  bool is_due(const Event& event) const {
    return event.has_fired ||
           (event.is_linked && event.deadline && sample_.time && *event.deadline <= *sample_.time);
  }

  // An idle thread waits for events on the stack of the fiber that ran last.
  static bool has_given_up_its_turn(const SampledFiber& sampled, const Activity& activity,
                                    bool is_runtimes) {
    const SystemCall call = system_call_of(sampled.thread->registers);
    const Evidence& evidence = sampled.evidence;
    const bool is_signed_up =
        evidence.names_object() || (evidence.event && evidence.event->is_linked);
    // The loop has taken its event and not yet resumed it. With names, `yields` would say so.
    const bool is_being_woken = call == SystemCall::kNone && !activity.names_scheduler;
    return is_signed_up || call == SystemCall::kWaitForEvents ||
           (activity.in_scheduler && !is_being_woken) || (is_runtimes && call != SystemCall::kNone);
  }

  void set_state(const SampledFiber& sampled, const Activity& activity, Fiber& fiber) const {
    const std::optional<Event>& event = sampled.evidence.event;
    const bool ready =
        activity.yields || queued_.contains(sampled.address) || (event && is_due(*event));
    if (sampled.thread == nullptr) {
      fiber.state = ready || is_being_entered(sampled) ? State::kRunnable : State::kWaiting;
      fiber.is_yielding = activity.yields;
    } else {
      const bool gave_up = has_given_up_its_turn(sampled, activity, fiber.is_runtimes);
      fiber.state = gave_up && !ready ? State::kWaiting : State::kRunning;
      fiber.is_yielding = activity.yields || (gave_up && ready);
    }
    if (fiber.state == State::kWaiting) fiber.wait = wait_of(sampled, activity);
  }

  Wait wait_of(const SampledFiber& fiber, const Activity& activity) const {
    Wait wait = describe_wait(fiber.evidence, target_, sample_.time);
    if (wait.kind == Wait::Kind::kOther && activity.sleeps) {
      const bool is_untimed = activity.sleeps_for_ever && !fiber.has_moved;
      return {.kind = Wait::Kind::kSleep,
              .detail = is_untimed ? "no time limit" : "",
              .is_untimed = is_untimed};
    }
    if (wait.kind == Wait::Kind::kOther && activity.in_ring) {
      return {.kind = Wait::Kind::kIo, .detail = "through io_uring; the descriptor is unknown"};
    }
    if (fiber.has_moved) {
      wait.depends_on = Address();
      wait.may_end_by_itself = true;
    }
    return wait;
  }

  uint32_t intern_site(Address proc) {
    const auto [entry, is_new] = sites_.try_emplace(proc, sites_.size());
    if (is_new) snapshot_.spawn_sites.push_back(symbolizer_.site_of_block(proc));
    return entry->second;
  }

  uint32_t intern_stack(Backtrace trace) {
    const auto [entry, is_new] = stacks_.try_emplace(std::move(trace), stacks_.size());
    if (!is_new) return entry->second;
    Stack& stack = snapshot_.stacks.emplace_back(Stack{.error = entry->first.error});
    for (const Address instruction : entry->first.instructions) {
      const std::vector<Frame>& frames = symbolizer_.frames_at(instruction);
      stack.frames.insert(stack.frames.end(), frames.begin(), frames.end());
    }
    activities_.push_back(activity_of(stack.frames));
    return entry->second;
  }

  const Target& target_;
  const Layout& layout_;
  const FiberSample& sample_;
  std::unique_ptr<Unwinder> unwinder_;
  Processor processor_;
  Symbolizer symbolizer_;
  std::unordered_set<Address> queued_;
  std::unordered_set<Address> loop_fibers_;
  std::unordered_set<Address> thread_fibers_;
  std::unordered_map<int, Address> running_;  // by thread
  std::unordered_set<Address> being_entered_;
  std::unordered_map<Address, std::optional<StackTop>> running_tops_;
  std::unordered_map<Address, uint32_t> sites_;
  std::map<Backtrace, uint32_t> stacks_;
  std::vector<Activity> activities_;  // of each of the snapshot's stacks
  size_t unread_waits_ = 0;
  size_t unread_calls_ = 0;
  FiberSnapshot snapshot_;
};

}  // namespace

FiberSnapshot build_snapshot(const Target& target, const Modules& modules, const Layout& layout,
                             const FiberSample& sample, Monitor& monitor) {
  SnapshotBuilder builder(target, modules, layout, sample);
  for (size_t index = 0; index < sample.fibers.size(); ++index) {
    if (index % 256 == 0) monitor.check();
    builder.add(sample.fibers[index]);
  }
  return builder.finish();
}

}  // namespace biopsy::crystal
