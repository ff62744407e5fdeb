#include "workflows/process_tree/turns.h"

namespace biopsy {

using End = SampledRun::End;

void Turns::each(const std::function<void(size_t index)>& work) {
  for (size_t index = 0; index < size(); ++index) {
    try {
      if (!failures_[index]) work(index);
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      if (size() == 1) throw;
      monitor_.check();  // --timeout ends the command, not just this process's turn
      failures_[index] = error;
    }
  }
}

// A daemon's parent exits, and then one of the others keeps the time.
SampledRun Turns::run_with(const Sampler& sampler, Duration duration) {
  SampledRun whole = root_.run_with(sampler, duration, monitor_);
  for (Target* target : targets_) {
    if (whole.end != End::kExited) break;
    if (target == &root_) continue;
    const SampledRun rest = target->run_with(sampler, duration - whole.elapsed, monitor_);
    whole = {rest.end, whole.elapsed + rest.elapsed};
  }
  return whole;
}

bool Turns::let_run(Duration duration) {
  if (size() == 1 && targets_[0] == &root_) return root_.let_run(duration, monitor_);
  const End end = run_with({}, duration).end;
  if (end == End::kInterrupted) throw Cancelled();
  return end == End::kElapsed;
}

}  // namespace biopsy
