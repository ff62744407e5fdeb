#include "collector_signals.h"

#include <lldb/API/SBThread.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.h"

namespace biopsy {
namespace {

// Boehm's pair, and the real-time ones that some builds use instead.
constexpr std::array kCollectorSignals{SIGPWR, SIGXCPU, 39, 40, 41};

}  // namespace

CollectorSignalsDeferred::CollectorSignalsDeferred(const lldb::SBProcess& process, int thread)
    : process_(process),
      signals_(process_.GetUnixSignals()),
      pid_(static_cast<int>(process_.GetProcessID())),
      thread_(thread) {
  if (!send(0)) {
    throw Error("the debugger may not send signals to the process.", "Start it with sudo.");
  }
  for (const int number : kCollectorSignals) {
    if (signals_.GetShouldSuppress(number)) continue;  // the user wants it thrown away
    held_.push_back({number, signals_.GetShouldStop(number)});
    signals_.SetShouldSuppress(number, true);
    signals_.SetShouldStop(number, true);
  }
  note_stop();  // the thread may be stopped by one already
}

CollectorSignalsDeferred::~CollectorSignalsDeferred() {
  for (const Held& each : held_) {
    signals_.SetShouldSuppress(each.number, false);
    signals_.SetShouldStop(each.number, each.used_to_stop);
  }
  for (const int number : owed_) send(number);
}

void CollectorSignalsDeferred::note_stop() {
  lldb::SBThread thread = process_.GetThreadByID(thread_);
  if (thread.GetStopReason() != lldb::eStopReasonSignal) return;
  const auto number = static_cast<int>(thread.GetStopReasonDataAtIndex(0));
  if (std::ranges::count(held_, number, &Held::number) > 0) owed_.push_back(number);
}

bool CollectorSignalsDeferred::send(int number) const {
  return tgkill(pid_, thread_, number) == 0;
}

}  // namespace biopsy
