#include "ruby/fibers/read_fibers.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "ruby/cpu_time/collector_places.h"
#include "ruby/fibers/frame_values.h"
#include "ruby/fibers/heap_fibers.h"
#include "ruby/fibers/mixed_stack.h"
#include "ruby/fibers/never_wakes.h"
#include "ruby/fibers/progress.h"
#include "ruby/fibers/waits.h"
#include "ruby/requests/read_serving.h"
#include "runtime/crash.h"
#include "target/unwind/unwinder.h"

namespace biopsy::ruby {
namespace {

using State = Fiber::State;

// More parked fibers than this are read while the target runs.
constexpr size_t kMostParkedInStop = 256;
constexpr uint64_t kBytesOfVariables = 1024;

struct Sample {
  std::unique_ptr<CachedMemory> memory;  // the pages that were read in the stop, and later others
  Address collection_count;
  std::optional<uint64_t> collections;
  ThreadList list;
  std::vector<SampledFiber> fibers;
  std::optional<Duration> time;
  Duration pause{};
};

bool has_scheduler(const std::vector<SampledThread>& threads) {
  return std::ranges::any_of(threads,
                             [](const SampledThread& each) { return bool{each.scheduler}; });
}

Sample take_sample(Target& target, const VmRoots& roots, const std::vector<Address>& parked,
                   Address collection_count, const FiberOptions& options, Monitor& monitor) {
  const Layout& layout = roots.layout;
  const size_t in_stop = parked.size() <= kMostParkedInStop ? parked.size() : 0;
  const size_t threads =
      sample_threads(Objects(CachedMemory(target), layout), roots.vm, {}).threads.size();
  target.check_stop((threads + in_stop) * std::chrono::microseconds(40));
  monitor.check();

  Sample sample{.memory = std::make_unique<CachedMemory>(target),
                .collection_count = collection_count};
  std::unordered_set<Address> seen;
  const CachedMemory& memory = *sample.memory;
  const Objects objects(memory, layout);
  // Also those that resumed it, which wait for it.
  const auto add = [&](Address fiber, Address thread) {
    while (fiber && seen.insert(fiber).second) {
      SampledFiber& added = sample.fibers.emplace_back(sample_fiber(objects, fiber));
      if (thread) added.thread = thread;
      // A frame's variables lie before its environment, and may start on another page.
      for (size_t at = 0; options.wants_locals && at < added.frames.size(); ++at) {
        memory.try_read<uint8_t>(added.frames[at].environment - kBytesOfVariables);
      }
      fiber = added.resumer;
    }
  };
  sample.pause = target.while_stopped([&](const std::vector<Thread>& stopped) {
    sample.time = target.monotonic_time();
    if (collection_count) sample.collections = target.try_read<uint64_t>(collection_count);
    sample.list = sample_threads(objects, roots.vm, stopped);
    for (SampledThread& thread : sample.list.threads) {
      add(thread.root_fiber, thread.address);
      add(thread.fiber, thread.address);
      if (options.native_frames || thread.blocks_gvl()) {
        thread.machine_stack = copy_machine_stack(target, layout, thread);
      }
    }
    for (size_t index = 0; index < in_stop; ++index) {
      // The collector may have freed it since the heap was read.
      const auto self = memory.try_read<uint64_t>(parked[index] + layout.fiber_self);
      if (self && memory.try_read<uint64_t>(Address(*self) + layout.data_pointer) ==
                      parked[index].value()) {
        add(parked[index], {});
      }
    }
    if (has_scheduler(sample.list.threads)) {
      for (SampledFiber& fiber : sample.fibers) {
        if (fiber.status == FiberStatus::kSuspended) sample_awaited_mutex(objects, fiber);
      }
    }
  });
  for (size_t index = in_stop; index < parked.size(); ++index) {
    if (index % 256 == 0) monitor.check();
    if (seen.contains(parked[index])) continue;
    SampledFiber fiber = sample_parked_fiber(target, layout, parked[index]);
    if (target.try_read<uint64_t>(fiber.object + layout.data_pointer) == fiber.address.value()) {
      sample.fibers.push_back(std::move(fiber));
    }
  }
  return sample;
}

State state_of(const SampledFiber& fiber, const SampledThread& thread, bool blocks_gvl) {
  if (fiber.address != thread.fiber) {
    if (fiber.status == FiberStatus::kCreated) return State::kNew;
    return fiber.error.empty() ? State::kWaiting : State::kUnknown;
  }
  if (thread.holds_gvl) return blocks_gvl ? State::kWaiting : State::kRunning;
  if (thread.status == ThreadStatus::kRunnable) return State::kRunnable;
  const bool computes = thread.is_outside_gvl && thread.native && !thread.call;
  return computes ? State::kRunning : State::kWaiting;
}

// Does the slow work on a sample, while the target runs again.
class SnapshotBuilder {
 public:
  SnapshotBuilder(const Target& target, const Interpreter& ruby, const Modules& modules,
                  const VmRoots& roots, const Sample& sample, const FiberOptions& options)
      : target_(target),
        ruby_(ruby),
        roots_(roots),
        modules_(modules),
        sample_(sample),
        options_(options),
        memory_(*sample.memory),
        objects_(memory_, roots.layout),
        names_(objects_, roots.vm, roots.symbols),
        backtraces_(objects_, names_, ruby),
        waits_(target, objects_, backtraces_, sample.list.threads, sample.fibers, sample.time),
        progress_(objects_, names_, backtraces_, ruby) {
    if (options.wants_locals) values_.emplace(target, *sample.memory, ruby, roots, modules);
    for (const SampledFiber& fiber : sample.fibers) {
      const SampledThread* thread = waits_.thread_of(fiber);
      if (thread != nullptr && thread->fiber == fiber.address && thread->blocks_gvl() &&
          !is_taking_gvl(*thread)) {
        gvl_blockers_[thread->ractor] = waits_.id_of(fiber);
      }
    }
  }

  void add(const SampledFiber& sampled) {
    // A fiber cannot run again once its thread has ended.
    const SampledThread* thread = waits_.thread_of(sampled);
    if (thread == nullptr) return;
    const bool is_current = thread->fiber == sampled.address;
    const bool is_root = thread->root_fiber == sampled.address;
    if (sampled.status == FiberStatus::kTerminated && !is_current && !is_root) return;

    Fiber fiber{.id = waits_.id_of(sampled),
                .state = state_of(sampled, *thread, gvl_blockers_.contains(thread->ractor))};
    const std::optional<Frame> site = backtraces_.site_of(is_root ? thread->proc : sampled.proc);
    if (site) fiber.spawn_site = intern(*site, sites_, snapshot_.spawn_sites);
    if (is_root) {
      if (std::string name = name_of(*thread); !name.empty()) fiber.name = std::move(name);
      fiber.is_runtimes =
          site && site->origin != Frame::Origin::kUser && site->file.ends_with("/timeout.rb");
    }
    if (is_current) describe_gvl(*thread, fiber);
    if (fiber.state == State::kWaiting && !fiber.wait)
      fiber.wait = waits_.wait_of(sampled, *thread);
    if (is_current && fiber.wait && fiber.wait->kind == Wait::Kind::kMutex && fiber.wait->address) {
      lacks_an_owner_ = lacks_an_owner_ || !fiber.wait->depends_on || !thread->awaited_mutex;
    }
    is_at_rest_ = is_at_rest_ && !thread->holds_gvl && !thread->is_interrupted &&
                  thread->status != ThreadStatus::kRunnable;
    if (fiber.state == State::kRunning || fiber.is_preempted) {
      progress_.describe(sampled, fiber);
    } else if (is_current && thread->native && fiber.wait && !options_.serving_only) {
      fiber.cpu_time = target_.cpu_time_of(thread->native->id);
    }

    std::vector<size_t> indexes;
    Stack stack = backtraces_.stack_of(sampled, indexes);
    if (values_ && options_.wants_locals(fiber)) stack.values = values_->read(sampled, indexes);
    // It has never had the GVL; or it gave that up to wait at a queue, and has been woken since.
    if (stack.frames.empty() || stack.frames.front().function.find("Queue#") != std::string::npos) {
      fiber.is_preempted = false;
    }
    fiber.is_yielding = is_current && !fiber.wait && passes(sampled);
    if (is_current) {
      if (thread->native) fiber.thread = thread->native->id;
      if (death_ != nullptr && death_->thread.id == fiber.thread) {
        crashed_ = stack_of_crash(sampled, stack, indexes);
      }
      if (options_.native_frames) {
        const Stack native{.frames = native_frames(*thread)};
        const size_t inner =
            count_inner_frames(objects_, *roots_.library, {sampled, stack, indexes, native});
        std::copy_n(native.frames.begin(), inner,
                    std::inserter(stack.frames, stack.frames.begin()));
        if (!stack.values.empty()) stack.values.insert(stack.values.begin(), inner, {});
      }
      snapshot_.threads.push_back(
          {.id = fiber.thread,
           .name = name_of(*thread),
           .scheduler = scheduler_of(*thread),
           .running = fiber.wait && !thread->holds_gvl ? Address() : fiber.id,
           .holds_gvl = thread->holds_gvl});
    }
    fiber.stack = intern(std::move(stack), stacks_, snapshot_.stacks);
    snapshot_.fibers.push_back(std::move(fiber));
  }

  FiberSnapshot finish(const std::vector<Address>& queues) {
    if (std::ranges::any_of(snapshot_.fibers, &Fiber::takes_jobs)) {
      snapshot_.backlogs = progress_.backlogs_of(queues);
    }
    // Otherwise the mutex may be on its way to its next owner.
    if (lacks_an_owner_ && is_at_rest_) {
      snapshot_.notes.emplace_back(
          "The owner of a mutex cannot be read, so deadlocks through it are left out.");
    }
    if (values_ && values_->has_run_out_of_time()) {
      snapshot_.notes.emplace_back(
          "Time ran out for the later fibers' values. Give an ID or --name.");
    }
    if (options_.requests != RequestDetail::kNone) add_serving();
    snapshot_.standard_library = backtraces_.standard_library();
    if (death_ != nullptr) {
      add_crash(target_,
                crashed_ ? *std::move(crashed_) : stack_at_death(target_, modules_, *death_),
                snapshot_);
    }
    return std::move(snapshot_);
  }

 private:
  template <typename T>
  static uint32_t intern(T value, std::map<T, uint32_t>& known, std::vector<T>& all) {
    const auto [entry, is_new] = known.try_emplace(std::move(value), all.size());
    if (is_new) all.push_back(entry->first);
    return entry->second;
  }

  void add_serving() {
    const SampledServer server{*sample_.memory, ruby_, roots_, sample_.fibers, waits_, backtraces_};
    Serving& serving = snapshot_.serving = read_serving(server, snapshot_, options_.requests);
    serving.now = sample_.time;
    const bool has_collected =
        !sample_.collections ||
        sample_.collections != target_.try_read<uint64_t>(sample_.collection_count);
    if (has_collected && !target_.stands_still()) forget_ended_requests(target_, server, serving);
  }

  void describe_gvl(const SampledThread& thread, Fiber& fiber) {
    const auto blocker = gvl_blockers_.find(thread.ractor);
    if (thread.holds_gvl && blocker != gvl_blockers_.end()) {
      fiber.wait = {.kind = Wait::Kind::kNative,
                    .detail = "blocked" + blocking_call(thread) + ", with the GVL"};
    } else if (fiber.state == State::kRunnable && blocker != gvl_blockers_.end()) {
      fiber.state = State::kWaiting;
      fiber.wait = {.kind = Wait::Kind::kGvl, .depends_on = blocker->second};
    } else {
      fiber.is_preempted = fiber.state == State::kRunnable && !thread.is_woken;
    }
  }

  // A thread is named as the holder a moment before it is woken, and under load that moment lasts.
  bool is_taking_gvl(const SampledThread& thread) {
    const std::vector<Frame> frames = native_frames(thread);
    const auto caller = std::ranges::find_if(frames, [&](const Frame& frame) {
      return modules_.at(frame.address) != modules_.at(frames.front().address);
    });
    return caller != frames.end() && modules_.at(caller->address) == roots_.library &&
           (caller[-1].function.find("pthread_cond_") != std::string::npos ||
            caller[-1].function.find("pthread_mutex_lock") != std::string::npos);
  }

  // " in pthread_mutex_lock": the function by which it entered the innermost library.
  std::string blocking_call(const SampledThread& thread) {
    const std::vector<Frame> frames = native_frames(thread);
    std::string name;
    for (const Frame& frame : frames) {
      if (modules_.at(frame.address) != modules_.at(frames.front().address)) break;
      if (!frame.function.empty()) name = " in " + frame.function;
    }
    return name;
  }

  // Ruby's report of a crash can overflow the stack for signals, and overwrite the innermost frames
  // of the thread, which lie just before that.
  Stack stack_of_crash(SampledFiber fiber, Stack ruby, std::vector<size_t> indexes) {
    constexpr size_t kMostSkipped = 64;
    const bool is_lost = ruby.frames.empty() && !ruby.error.empty();
    for (size_t skipped = 1; is_lost && skipped <= kMostSkipped; ++skipped) {
      SampledFiber outer = sample_fiber(objects_, fiber.address, skipped);
      std::vector<size_t> outer_indexes;
      Stack intact = backtraces_.stack_of(outer, outer_indexes);
      if (intact.frames.empty() || !intact.error.empty()) continue;
      intact.error = "its innermost Ruby frames were overwritten";
      fiber = std::move(outer);
      ruby = std::move(intact);
      indexes = std::move(outer_indexes);
      break;
    }
    const Stack native = stack_at_death(target_, modules_, *death_);
    return mix_stacks(objects_, *roots_.library, {fiber, ruby, indexes, native},
                      options_.native_frames);
  }

  // With no other thread to run, Thread.pass returns so soon that a loop is often just out of it.
  bool passes(const SampledFiber& fiber) {
    if (fiber.frames.empty()) return false;
    const SampledFrame& innermost = fiber.frames.front();
    const Address method = innermost.iseq ? fiber.last_callee : innermost.method;
    return backtraces_.place_of({.method = method}).frame.function == "Thread.pass";
  }

  std::string name_of(const SampledThread& thread) const try {
    const std::string name = objects_.string(thread.name);
    return name.empty() && thread.is_main ? "main" : name;
  } catch (const Error&) {
    return {};
  }

  std::string scheduler_of(const SampledThread& thread) const {
    std::string text = thread.ractor == 0 ? "" : fmt::format("Ractor {}", thread.ractor + 1);
    if (!thread.scheduler) return text;
    const std::string name =
        names_.of_class(Address(memory_.try_read<uint64_t>(thread.scheduler + 8).value_or(0)));
    return text + (text.empty() ? "" : ", ") + (name.empty() ? "a fiber scheduler" : name);
  }

  // As far as the interpreter's loop, where that has a name.
  std::vector<Frame> native_frames(const SampledThread& thread) {
    if (thread.machine_stack.bytes().empty()) return {};
    if (!unwinder_) unwinder_ = make_unwinder(memory_, modules_);
    const Backtrace trace = unwinder_->unwind({.registers = thread.native->registers},
                                              thread.machine_stack, thread.machine_stack.end());
    std::vector<Frame> frames;
    for (const Address instruction : trace.instructions) {
      const std::vector<Frame> found = native_frames_at(modules_, instruction);
      frames.insert(frames.end(), found.begin(), found.end());
      // Under a JIT the interpreter's loop may be on no stack, and only this name shows the entry.
      if (found.back().function.find("vm_exec") != std::string::npos) break;
    }
    return frames;
  }

  const Target& target_;
  const Interpreter& ruby_;
  const VmRoots& roots_;
  const Modules& modules_;
  const Sample& sample_;
  const FiberOptions& options_;
  const Memory& memory_;
  Objects objects_;
  Names names_;
  Backtraces backtraces_;
  Waits waits_;
  Progress progress_;
  std::optional<FrameValueReader> values_;
  std::map<size_t, Address> gvl_blockers_;  // by Ractor
  const Death* death_ = death_of(target_);
  std::optional<Stack> crashed_;
  bool lacks_an_owner_ = false;
  bool is_at_rest_ = true;
  std::unique_ptr<Unwinder> unwinder_;
  std::map<Frame, uint32_t> sites_;
  std::map<Stack, uint32_t> stacks_;
  FiberSnapshot snapshot_;
};

}  // namespace

FiberSnapshot read_fibers(Target& target, const FiberOptions& options, Monitor& monitor) {
  if (options.serving_only) target.expect_stop();  // which then comes within milliseconds
  const Interpreter ruby(target);
  const Modules modules(target, target.recent_mappings(), options.symbols_file);
  const VmRoots roots = find_vm_roots(target, ruby, modules);
  const bool skips_heap =
      options.serving_only &&
      !has_scheduler(
          sample_threads(Objects(CachedMemory(target), roots.layout), roots.vm, {}).threads);
  const auto parked = skips_heap ? HeapFibers() : find_heap_fibers(target, roots, monitor);
  const HeapFibers none;
  const HeapFibers& in_heap = parked ? *parked : none;
  const Address collection_count = options.requests != RequestDetail::kNone
                                       ? find_collector(target, ruby, roots).count
                                       : Address();
  const Sample sample =
      take_sample(target, roots, in_heap.fibers, collection_count, options, monitor);

  SnapshotBuilder builder(target, ruby, modules, roots, sample, options);
  for (size_t index = 0; index < sample.fibers.size(); ++index) {
    if (index % 256 == 0) monitor.check();
    builder.add(sample.fibers[index]);
  }
  FiberSnapshot snapshot = builder.finish(in_heap.queues);
  snapshot.source = target.name();
  snapshot.pause = sample.pause;
  snapshot.notes.insert(snapshot.notes.end(), roots.unproven.begin(), roots.unproven.end());
  if (sample.list.is_damaged) {
    snapshot.notes.emplace_back("The list of threads is damaged, so some may be missing.");
  }
  if (!parked) {
    snapshot.notes.emplace_back("The heap's pages were not found, so parked fibers are missing.");
  }
  if (!roots.symbols) {
    snapshot.notes.emplace_back(
        "The symbol table was not found, so C methods have no names and waits are unknown.");
  }
  if (options.reachability) mark_never_waking(target, snapshot, monitor);
  return snapshot;
}

}  // namespace biopsy::ruby
