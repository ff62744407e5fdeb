#pragma once

#include <unordered_map>

#include "fibers/cpu_time/meter.h"

namespace biopsy::crystal {

// A look that finds the collector marking also stands for the brief collections that no look
// found. Those have no place on the timeline, where their time counts for a fiber.
class UnplacedCollections {
 public:
  void add(UsageMeter::Index thread, UsageMeter::Index fiber, Duration length);

  // Takes the time from the fibers that were seen collecting. What one has not run for comes from
  // the other brief fibers of its name, since a look finds only few of those.
  void give_to_collector(Usage& usage) const;

 private:
  std::unordered_map<UsageMeter::Index, Duration> by_thread_;
  std::unordered_map<UsageMeter::Index, Duration> by_fiber_;
};

}  // namespace biopsy::crystal
