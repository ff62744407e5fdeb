#pragma once

#include "fibers/verdicts/verdicts.h"
#include "runtime/abilities.h"

namespace biopsy {

// Looks at a target's fibers, once or over time, and gives the verdicts.
class FiberLooks {
 public:
  FiberLooks(const Runtime& runtime, Target& target, FiberOptions options, Monitor& monitor);

  FiberSnapshot look_once();

  // Several looks, of which the last is given. A fiber counts as busy only if it is in all of them.
  FiberSnapshot look_for(Duration duration);

  // One more of an endless series, which makes no copy. The latest few looks count.
  FiberSnapshot look_again();

  // False if a debugger's breakpoint cut it short.
  bool let_run(Duration duration) { return target_.let_run(duration, monitor_); }

 private:
  FiberSnapshot look(bool with_reachability);

  Target& target_;
  const FiberReader& reader_;
  FiberOptions options_;
  Monitor& monitor_;
  BusyFibers busy_;
};

}  // namespace biopsy
