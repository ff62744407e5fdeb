#pragma once

#include <optional>
#include <string>

#include "attach/guardian/debugger_watch.h"
#include "attach/guardian/subject.h"
#include "attach/trace_relay/pipe.h"
#include "attach/undo/change.h"
#include "attach/undo/journal.h"

namespace biopsy::guardian {

// What a command has in its target, and would leave there if it died now.
class Leftovers {
 public:
  void watch_debugger(const Subject& subject, std::vector<Change> breakpoints);
  void watch_agent(const Subject& subject, std::string code);
  void watch_pipe(const Subject& subject, const tracing::NewPipe& pipe);
  void forget() { *this = {}; }

  // Takes it all out, and undoes what `journal` holds, if the process can be stopped.
  void clear_up(Journal* journal) const noexcept;

 private:
  Subject subject_;
  std::string program_;  // that it ran when we were told
  std::optional<DebuggerWatch> debugger_;
  std::string agent_code_;
  std::optional<tracing::NewPipe> pipe_;
};

}  // namespace biopsy::guardian
