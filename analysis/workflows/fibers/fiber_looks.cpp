#include "workflows/fibers/fiber_looks.h"

namespace biopsy {
namespace {

constexpr int kMostLooks = 20;

}  // namespace

FiberLooks::FiberLooks(const Runtime& runtime, Target& target, FiberOptions options,
                       Monitor& monitor)
    : target_(target),
      reader_(runtime.require<FiberReader>(target)),
      options_(std::move(options)),
      monitor_(monitor) {}

FiberSnapshot FiberLooks::look(bool with_reachability) {
  FiberOptions options = options_;
  options.reachability = options.reachability && with_reachability;
  FiberSnapshot snapshot = reader_.read_fibers(target_, options, monitor_);
  find_deadlocks(snapshot);
  busy_.add_look(snapshot);
  return snapshot;
}

FiberSnapshot FiberLooks::look_once() {
  FiberSnapshot snapshot = look(true);
  snapshot.busy_check_left_out = target_.is_live() ? "it takes several looks, such as -d 2s gives."
                                                   : "a core is a single look.";
  return snapshot;
}

FiberSnapshot FiberLooks::look_for(Duration duration) {
  const auto end = Clock::now() + duration;
  Duration pause{};
  int looks = 1;
  for (bool runs = true; runs && looks < kMostLooks; ++looks) {
    if (looks >= BusyFibers::kLeastLooks && Clock::now() >= end) break;
    pause += look(false).pause;
    runs = let_run(
        std::max<Duration>((end - Clock::now()) / (kMostLooks - looks), duration / kMostLooks));
  }
  FiberSnapshot snapshot = look(true);
  snapshot.pause += pause;
  snapshot.looks = looks;
  busy_.judge(snapshot, looks);
  if (looks < BusyFibers::kLeastLooks)
    snapshot.busy_check_left_out = "the program stopped too soon.";
  return snapshot;
}

FiberSnapshot FiberLooks::look_again() {
  FiberSnapshot snapshot = look(false);
  snapshot.reachability_left_out = "--watch makes no copies.";
  busy_.judge(snapshot, BusyFibers::kLeastLooks);
  return snapshot;
}

}  // namespace biopsy
