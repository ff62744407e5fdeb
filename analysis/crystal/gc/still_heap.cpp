#include "crystal/gc/still_heap.h"

#include "crystal/gc/headers.h"
#include "crystal/gc/heap_capture.h"
#include "target/frozen_target.h"

namespace biopsy::crystal::gc {
namespace {

// What each fiber's stack adds to the pause of a copy, and how many are too few to matter.
constexpr Duration kCostOfAStackInACopy = std::chrono::microseconds(20);
constexpr size_t kFewStacks = 250;

constexpr int kTries = 3;

std::shared_ptr<const std::vector<Mapping>> list_mappings(const Target& target) {
  return std::make_shared<const std::vector<Mapping>>(target.mappings());
}

// Takes the way that pauses it less, or else the one that is allowed.
void copy_or_capture(const Modules& modules, const std::function<Duration()>& pause_of_capture,
                     const std::function<void()>& copy, const std::function<void()>& capture) {
  const size_t stacks = modules.mappings().size() / 2;
  const bool captures = stacks > kFewStacks && pause_of_capture() < stacks * kCostOfAStackInACopy;
  try {
    (captures ? capture : copy)();
  } catch (const Unsafe& refusal) {
    try {
      (captures ? copy : capture)();
    } catch (const Unsafe&) {
      throw refusal;
    }
  }
}

}  // namespace

StillHeap::StillHeap(Target& target, Monitor& monitor) : memory_(&target) {
  for (int tries = 1;; ++tries) {
    try {
      const auto mappings =
          tries == 1 && !target.stands_still() ? target.recent_mappings() : list_mappings(target);
      // So that a wrong file, or a program that cannot be read, costs the target no pause.
      running_modules_.emplace(target, mappings);
      layout_ = require_layout(target, *running_modules_);
      if (!target.stands_still()) freeze(target, monitor);
      // A copy has whatever was mapped since that list was made.
      modules_.emplace(*memory_, copy_ ? list_mappings(target) : mappings);
      read(monitor);
      return;
    } catch (const Inconsistent&) {
      if (target.stands_still() || tries == kTries) throw;
    }
    monitor.check();
    copy_.reset();
    capture_.reset();
  }
}

StillHeap::~StillHeap() = default;

StillHeap::Plan StillHeap::plan(Target& target, const std::function<Duration()>& check_copy) {
  const Modules modules(target);
  const Layout layout = require_layout(target, modules);
  const HeapCapture capture(target, modules, layout);
  Plan plan;
  if (target.stands_still()) return {.is_copy = false};
  copy_or_capture(
      modules, [&] { return capture.expected_pause(); },
      [&] {
        plan = {true, check_copy()};
      },
      [&] {
        capture.check();
        plan = {false, capture.expected_pause()};
      });
  return plan;
}

void StillHeap::freeze(Target& target, Monitor& monitor) {
  const auto copy = [&] {
    copy_ = target.make_copy(monitor);
    pause_ += copy_->pause();
    frozen_ = std::make_unique<FrozenTarget>(target, *copy_);
  };
  const auto plan = [&] {
    if (!capture_) capture_ = std::make_unique<HeapCapture>(target, *running_modules_, layout_);
    return capture_->expected_pause();
  };
  const auto capture = [&] {
    plan();
    capture_->take(pause_, monitor);
    frozen_ = std::make_unique<FrozenTarget>(target, *capture_, capture_->threads());
  };

  copy_or_capture(*running_modules_, plan, copy, capture);
  memory_ = frozen_.get();
}

void StillHeap::read(Monitor& monitor) {
  layout_ = require_layout(*memory_, *modules_);
  sample_ = sample_fibers(*memory_, layout_, monitor);
  if (sample_.broken_link) throw Inconsistent("the list of fibers is damaged.");
  blocks_.emplace(*memory_, *modules_, monitor, sample_.threads);
  for (const SampledFiber& fiber : sample_.fibers) {
    if (blocks_->object_at(fiber.address) != fiber.address) {
      throw Inconsistent("the collector's tables lack fiber " + to_string(fiber.address) + ".");
    }
  }
  roots_ = find_roots(*modules_, blocks_->tables(), sample_.threads, sample_);
}

}  // namespace biopsy::crystal::gc
