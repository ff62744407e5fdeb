#include "attach/allocation_hooks/hooks.h"

#include <algorithm>
#include <utility>

#include "attach/allocation_hooks/image.h"
#include "attach/allocation_hooks/plant.h"
#include "attach/allocation_hooks/ring_reader.h"
#include "attach/allocation_hooks/shared_file.h"
#include "attach/arch/bytes.h"
#include "attach/debugger/debugger_memory.h"
#include "attach/debugger/debugger_target.h"
#include "attach/procfs/proc.h"
#include "attach/undo/journaled_changes.h"

namespace biopsy::agent {
namespace {

using namespace std::chrono_literals;

constexpr int kMostTries = 20;
constexpr int kMostTriesToRemove = 8;

class Hooks : public AllocationHooks {
 public:
  Hooks(const Access& access, const Plan& plan, Unwinder& unwinder, Monitor& monitor)
      : access_(access),
        program_(proc::identify_program(access.subject.pid)),
        changes_(access.executable, access.subject, ChangeKind::kAllocationHooks, access.debugger(),
                 monitor) {
    for (int tries = 1; !try_to_install(access, plan, unwinder, monitor); ++tries) {
      if (tries == kMostTries) {
        throw Unsafe(access.target.name() + " always had a thread where the hooks have to go.",
                     "Try again. If it is suspended, resume it first.");
      }
      // In all, longer than a thread waits for room in the ring of a run that was killed.
      access.target.let_run(tries * tries * 1ms, monitor);
    }
    if (!plan.allocators.empty() && !image_.trampoline) {
      monitor.warn(
          "with this build of the collector, an exception that escapes from a finalizer "
          "would end the process while it is being tracked.");
    }
    file_->allocate();
    file_->shared().pid = proc::innermost_id(access.subject.pid);
    file_->shared().interpreter = plan.interpreter;
    std::ranges::sort(image_.inner_calls);
    const auto ends_stack = [this, ends = plan.ends_stack](Address instruction) {
      return is_agents(instruction) || (ends && ends(instruction));
    };
    reader_.emplace(file_->shared(), plan.every,
                    Stacks(file_->shared(), access.target, unwinder, ends_stack),
                    std::bind_front(&Hooks::is_inner_call, this));
  }

  Hooks(const Hooks&) = delete;
  ~Hooks() override {
    try {
      remove();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the guardian tries again
    }
  }

  void drain(Listener& listener) override { reader_->drain(listener); }
  void stop_sampling() override { reader_->stop_sampling(); }

  void remove() override {
    reader_->stop();
    changes_.undo();
    give_buffer_back();
  }

  void follow_in(Copy& copy, const std::function<void()>& work, Listener& listener) override {
    reader_->follow_in(copy, site_.code + kCodeBytes, work, listener);
  }

  uint64_t lost() const override { return load(file_->shared().lost); }
  uint64_t lapses() const override { return load(file_->shared().lapses); }
  Duration pause() const override { return planting_pause_ + changes_.pause(); }

 private:
  bool is_agents(Address instruction) const { return instruction - site_.code < kCodeBytes; }

  // Native functions are always called by the agent. A collector's allocator may call a finalizer,
  // so there only the innermost frames count, between which one helper may lie.
  bool is_inner_call(const Backtrace& stack) const {
    const size_t depth = image_.inner_calls.empty() ? SIZE_MAX : 2;
    const auto frames = std::span(stack.instructions);
    return std::ranges::any_of(frames.first(std::min(depth, frames.size())), [&](Address at) {
      return is_agents(at) || std::ranges::binary_search(image_.inner_calls, at + 1);
    });
  }

  // The hooks go in inert.
  bool try_to_install(const Access& access, const Plan& plan, Unwinder& unwinder,
                      Monitor& monitor) {
    std::optional<DebuggerMemory> shown;
    if (access.debugged != nullptr) shown.emplace(*access.debugger(), access.subject.pid);
    const Memory& memory = shown ? static_cast<const Memory&>(*shown) : access.target;
    const std::vector<Mapping> mappings = access.target.mappings();
    image_ = plan.functions.empty() ? build_image(plan, memory, mappings, unwinder)
                                    : build_native_image(plan, memory, mappings);
    site_ = find_site(access.target, mappings, image_.code, image_.near);
    changes_.guardian().request(guardian::WatchAgent{access.subject, image_.code}, monitor);
    Descriptor file =
        access.debugged != nullptr ? plant_by_debugger(access) : plant_by_guardian(access, monitor);
    if (!file) return false;
    file_.emplace(std::move(file));

    std::vector<Change> changes = image_.changes_for(site_.code);
    const Address state = site_.code + kCodeBytes + offsetof(AgentState, shared);
    changes.push_back({state, access.target.read_bytes(state, sizeof(Address)),
                       bytes_of(site_.shared), bytes_of(Address())});
    return changes_.apply(changes, access.target, monitor);
  }

  Descriptor plant_by_guardian(const Access& access, Monitor& monitor) {
    auto answer = changes_.guardian().request(
        guardian::PlantAgent{access.subject, image_.code, site_}, monitor);
    planting_pause_ += answer.pause;
    site_ = answer.site;
    return std::move(answer.file);
  }

  Descriptor plant_by_debugger(const Access& access) {
    return plant(held_by_debugger(access, access.debugged->threads(), Intrusion::kHooks),
                 image_.code, site_);
  }

  // A thread that was inside the agent when the hooks came out needs a moment to leave it.
  void give_buffer_back() try {
    if (std::exchange(is_removed_, true)) return;
    Monitor uncancellable;
    for (int tries = 1; tries <= kMostTriesToRemove; ++tries) {
      if (proc::identify_program(access_.subject.pid) != program_ || try_to_unplant()) break;
      access_.target.let_run(tries * tries * 1ms, uncancellable);
    }
    changes_.guardian().request(guardian::WatchAgent{access_.subject}, uncancellable);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is empty, and the next run reuses it
  }

  bool try_to_unplant() {
    if (access_.debugged != nullptr) {
      const std::vector<Thread> threads = access_.debugged->threads();
      return unplant(held_by_debugger(access_, threads, Intrusion::kHooks), threads, site_);
    }
    Monitor uncancellable;
    auto answer =
        changes_.guardian().request(guardian::RemoveAgent{access_.subject, site_}, uncancellable);
    planting_pause_ += answer.pause;
    return answer.value;
  }

  Access access_;
  std::string program_;
  bool is_removed_ = false;
  JournaledChanges changes_;
  Image image_;
  Site site_;
  Duration planting_pause_{};
  std::optional<SharedFile> file_;
  std::optional<RingReader> reader_;
};

}  // namespace

void check_cost(const Target& target, int pid) {
  const uint64_t threads = proc::status(pid).number("Threads").value_or(1);
  target.check_stop(1ms + threads * 60us);
  target.check_needs({.memory = kSharedBytes, .descriptors = 1, .address_space = kSharedBytes},
                     "tracking the allocations of " + target.name());
}

std::unique_ptr<AllocationHooks> hook_allocations(const Access& access,
                                                  const AllocationHooks::Plan& plan,
                                                  Unwinder& unwinder, Monitor& monitor) {
  check_cost(access.target, access.subject.pid);
  return std::make_unique<Hooks>(access, plan, unwinder, monitor);
}

}  // namespace biopsy::agent
