#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "findings/vitals.h"
#include "profile/call_timer.h"
#include "target/live_process.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/watch/limit_trends.h"

namespace biopsy {

struct WatchPlan {
  bool looks_at_fibers = true;
  std::string symbols_file;
  std::string method;  // to time, if any
  bool looks_at_requests = false;
  bool only_reads = false;  // for now, since a stop takes memory
};

// One program under `watch`. Only its fibers, requests and timings need a stop.
class Watched {
 public:
  Watched(std::shared_ptr<Target> target, const Runtime& runtime, size_t seat,
          const WatchPlan& plan, Monitor& monitor);

  size_t seat() const { return seat_; }

  // Nothing once it has exited. The time for looking at fibers is shared among `company` programs.
  std::optional<Vitals> read(size_t company);

  // Nothing if it still runs, as after an exec.
  std::optional<Ending> ending() const;

  // Hooks the plan's method; read() does so too, but only warns of a failure.
  void start_timing();

  // The hooks remove themselves unless this is called every few seconds.
  void keep_timing();

 private:
  void read_limits(Vitals& vitals);
  void read_collector(Vitals& vitals);
  void look_at_fibers(size_t company, Vitals& vitals);
  void look_at_requests(Vitals& vitals);
  void read_timings(Vitals& vitals);
  void warn_once(const std::string& topic, const std::string& reason);

  std::shared_ptr<Target> target_;
  const Runtime& runtime_;
  LiveProcess& process_;
  size_t seat_;
  const WatchPlan& plan_;
  Monitor& monitor_;
  std::set<std::string> warned_of_;
  uint64_t readings_ = 0;

  std::optional<Duration> cpu_time_;
  Clock::time_point cpu_read_at_;
  CollectorReader::Read collector_;
  LimitTrends limits_;

  std::optional<FiberLooks> looks_;
  std::optional<double> fibers_, stuck_;
  Clock::time_point looked_at_, next_look_, next_heap_look_;

  RequestAges ages_;

  std::unique_ptr<CallTimer> timer_;
  uint64_t untimed_readings_ = 0;  // in a row
};

}  // namespace biopsy
