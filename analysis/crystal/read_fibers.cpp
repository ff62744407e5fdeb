#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "crystal/context_switch.h"
#include "crystal/crystal.h"
#include "crystal/fiber_sample.h"
#include "crystal/symbolizer.h"

namespace biopsy::crystal {
namespace {

using State = Fiber::State;

// What the frames of a stack say about its fiber.
struct Activity {
  bool yields = false;        // it is in Fiber.yield, a sleep of no length that no queue shows
  bool in_scheduler = false;  // it has given up its turn, and its thread looks for another fiber
};

Activity activity_of(const std::vector<Frame>& frames) {
  Activity activity;
  for (const Frame& frame : frames) {
    if (frame.origin == Frame::Origin::kUser || frame.origin == Frame::Origin::kDependency) break;
    // An inlined frame has no type in its name.
    const auto is = [&](std::string_view method) {
      return frame.function == fmt::format("Crystal::Scheduler#{}", method) ||
             (frame.function == method && frame.file.ends_with("/scheduler.cr"));
    };
    activity.yields = activity.yields || frame.function == "Fiber.yield" || is("yield");
    activity.in_scheduler = activity.in_scheduler || is("reschedule");
  }
  return activity;
}

// Does the slow work on a sample, while the target runs again.
class SnapshotBuilder {
 public:
  SnapshotBuilder(const Target& target, const Modules& modules, const Layout& layout,
                  const FiberSample& sample, Unwinder& unwinder)
      : layout_(layout), unwinder_(unwinder), symbolizer_(modules, *modules.executable()) {
    snapshot_.standard_library = symbolizer_.standard_library();
    if (sample.queued) queued_.insert(sample.queued->begin(), sample.queued->end());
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
      fiber.stack = intern_stack(unwinder_.unwind(*top, sampled.stack, sampled.stack_bottom));
      fiber.state = state_of(sampled, activities_[fiber.stack]);
    }
    snapshot_.fibers.push_back(std::move(fiber));
  }

  FiberSnapshot finish() {
    const auto is_parked = [](const Fiber& f) { return f.state == State::kWaiting; };
    const auto names_scheduler = [](const Activity& activity) { return activity.in_scheduler; };
    if (std::any_of(snapshot_.fibers.begin(), snapshot_.fibers.end(), is_parked) &&
        std::none_of(activities_.begin(), activities_.end(), names_scheduler)) {
      snapshot_.notes.emplace_back(
          "No frame names the scheduler, so a fiber that yields may show as waiting, and the "
          "fiber of an idle thread as running.");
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
    return parked_top(fiber.stack, fiber.stack_top);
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

  State state_of(const SampledFiber& fiber, Activity activity) const {
    const bool ready = activity.yields || queued_.contains(fiber.address);
    // An idle thread waits for events on the stack of the fiber that ran last.
    if (fiber.thread != nullptr) {
      return activity.in_scheduler && !ready ? State::kWaiting : State::kRunning;
    }
    return ready || is_being_entered(fiber) ? State::kRunnable : State::kWaiting;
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

  const Layout& layout_;
  Unwinder& unwinder_;
  Symbolizer symbolizer_;
  std::unordered_set<Address> queued_;
  std::unordered_set<Address> being_entered_;
  std::unordered_map<Address, std::optional<StackTop>> running_tops_;
  std::unordered_map<Address, uint32_t> sites_;
  std::map<Backtrace, uint32_t> stacks_;
  std::vector<Activity> activities_;  // of each of the snapshot's stacks
  FiberSnapshot snapshot_;
};

void add_notes(const FiberSample& sample, const Module& executable, FiberSnapshot& snapshot) {
  std::vector<std::string>& notes = snapshot.notes;
  if (sample.broken_link) {
    notes.push_back(fmt::format("The list of fibers is damaged after {}, so some may be missing.",
                                to_string(sample.broken_link)));
  }
  if (!sample.queued) {
    notes.emplace_back("No run queue could be read, so a waiting fiber may be runnable.");
  }
  if (executable.file() == nullptr) {
    notes.push_back(executable.path() + " cannot be read, so frames have no names or lines.");
  } else if (executable.file()->is_stripped()) {
    notes.push_back(executable.path() + " is stripped, so frames have no lines and some no name.");
  } else if (snapshot.standard_library.empty()) {
    notes.push_back(fmt::format("{} has no line numbers; build it without --no-debug to see them.",
                                executable.path()));
  }
}

}  // namespace

FiberSnapshot read_fibers(Target& target, const FiberOptions& /*options*/, Monitor& monitor) {
  const Modules modules(target);
  const std::unique_ptr<Unwinder> unwinder = make_unwinder(target, modules);
  const Module* executable = modules.executable();
  const auto layout =
      executable != nullptr ? probe_layout(CachedMemory(target), *executable) : std::nullopt;
  if (!layout) {
    throw Error(fmt::format("no list of fibers was found in {}.", target.name()),
                "If it has only just started, try again. Otherwise its memory is damaged, or this "
                "release of Crystal is not supported.");
  }

  // Each fiber's stack is a mapping or two, and takes one read.
  target.check_stop(modules.mappings().size() * std::chrono::microseconds(3));
  monitor.check();
  std::vector<Thread> threads;
  FiberSample sample;
  const Duration pause = target.while_stopped([&](const std::vector<Thread>& stopped) {
    threads = stopped;
    sample = sample_fibers(target, *layout, threads);
  });

  SnapshotBuilder builder(target, modules, *layout, sample, *unwinder);
  for (size_t index = 0; index < sample.fibers.size(); ++index) {
    if (index % 256 == 0) monitor.check();
    builder.add(sample.fibers[index]);
  }
  FiberSnapshot snapshot = builder.finish();
  snapshot.source = target.name();
  snapshot.pause = pause;
  add_notes(sample, *executable, snapshot);
  return snapshot;
}

}  // namespace biopsy::crystal
