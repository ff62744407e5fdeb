#pragma once

#include <optional>
#include <string>

#include "base/duration.h"
#include "base/monitor.h"
#include "commands/cli/front_end.h"

namespace biopsy {

// The Monitor of a running command: Ctrl-C, --timeout, warnings and the progress bar.
class Console : public Monitor {
 public:
  Console(FrontEnd& front_end, bool quiet, std::optional<Duration> timeout);
  Console(const Console&) = delete;
  ~Console() override { erase_progress(); }

  void check() override;
  void progress(std::string_view activity, uint64_t done_bytes, uint64_t total_bytes) override;
  void cancel_later() override { is_cancel_due_ = true; }
  void warn(std::string_view message) override;

  void tell(std::string_view message);
  void erase_progress();

 private:
  FrontEnd& front_end_;
  bool quiet_;
  std::optional<Duration> timeout_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_redraw_;
  bool is_cancel_due_ = false;
  bool progress_is_shown_ = false;
  std::string last_warning_;  // which each of several snapshots would repeat
};

}  // namespace biopsy
