#pragma once

#include "fibers/verdicts/lasting_waits.h"
#include "fibers/verdicts/verdicts.h"
#include "runtime/abilities.h"
#include "workflows/process_tree/turns.h"
#include "workflows/requests/request_ages.h"

namespace biopsy {

// Looks at a target's fibers, once or over time, and gives the verdicts.
class FiberLooks {
 public:
  FiberLooks(const Runtime& runtime, Target& target, FiberOptions options, Monitor& monitor);

  // `ages` may know the requests from earlier looks.
  FiberSnapshot look_once(RequestAges* ages = nullptr);

  // Several looks, of which the last is given. A fiber counts as busy only if it is in all of them.
  FiberSnapshot look_for(Duration duration);

  // The same in parts, for spread_looks().
  void look_early();
  FiberSnapshot look_last();

  // One more of an endless series, of which the latest few count. Without `with_reachability` it
  // makes no copy, and those that could never wake before keep that verdict while they wait.
  FiberSnapshot look_again(bool with_reachability = false);

  // Whether the looks so far are too few to clear some fiber of `latest`.
  bool is_in_doubt(const FiberSnapshot& latest) const;

  // One look with no copy, or a second of them if that finds a thread blocked with the GVL.
  FiberSnapshot look_at_gvl();

  // False if a debugger's breakpoint cut it short.
  bool let_run(Duration duration) { return target_.let_run(duration, monitor_); }

 private:
  // Requests and values are read only for a look that `is_shown`.
  FiberSnapshot look(bool with_reachability, bool is_shown);

  Target& target_;
  const FiberReader& reader_;
  FiberOptions options_;
  Monitor& monitor_;
  int looks_ = 0;  // counted until they are enough
  int early_looks_ = 0;
  Duration early_pause_{};
  RequestAges ages_;
  BusyFibers busy_;
  LastingWaits waits_;
  std::unordered_map<Address, Fiber> never_waking_;
};

// Has `look_early` called for each process, several times over the duration.
void spread_looks(Turns& turns, Duration duration, const std::function<void(size_t)>& look_early);

}  // namespace biopsy
