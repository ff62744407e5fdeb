#pragma once

#include <cstdint>
#include <string_view>

namespace biopsy {

// How long work talks to the user. Call it only on the thread that runs the command, since it
// reaches into the debugger. The base class is silent and never cancels.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // Throws Cancelled after Ctrl-C, Error once --timeout has passed, and OverBudget.
  virtual void check() {}

  // Also checks. `total_bytes` is 0 where it is unknown. Cheap enough to call for each megabyte.
  virtual void progress(std::string_view /*activity*/, uint64_t /*done_bytes*/,
                        uint64_t /*total_bytes*/) {
    check();
  }

  // For work that has caught Cancelled and had to finish first: the next check throws it again.
  virtual void cancel_later() {}

  virtual void warn(std::string_view /*message*/) {}
};

}  // namespace biopsy
