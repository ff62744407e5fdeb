#pragma once

#include <span>
#include <unordered_map>

#include "fibers/snapshot.h"
#include "report/render/document.h"

namespace biopsy {

// Puts what one process serves into words. The snapshot must outlive it.
class ServingText {
 public:
  explicit ServingText(const FiberSnapshot& snapshot);

  const FiberSnapshot& snapshot() const { return snapshot_; }
  const Fiber& fiber_of(const Request& request) const { return *fibers_.at(request.fiber); }

  // "waits for 10.0.0.7:5432, with no timeout: SELECT …"
  std::string doing(const Request& request) const;

  // Its age, itself, what it does and where.
  std::vector<Cell> row_of(const Request& request) const;
  static std::vector<Column> columns();

  // A sentence for each pool that is used up, and for each deadlock of requests.
  std::vector<Line> shortages() const;

  // "2 × CrmSyncJob, reaper"
  std::string describe_fibers(const std::vector<Address>& ids) const;

  // Whether requests have queued up behind work that has lasted for seconds.
  bool is_saturated() const;

 private:
  std::string label_of(Address fiber) const;
  std::string describe_wait(const Request& request, const Wait& wait) const;
  std::string describe_pool(const Pool& pool) const;

  const FiberSnapshot& snapshot_;
  std::unordered_map<Address, const Fiber*> fibers_;
  std::unordered_map<Address, const Request*> requests_;
  std::unordered_map<Address, const Pool*> awaited_pools_;
};

// "14m 3s", "≥ 2.0 s" or "unknown"
std::string describe_age(const Request& request);

// The workers and the queues before them, of one process or of a cluster. Empty if none is known.
std::vector<Line> describe_workers(std::span<const ServingText> processes);

// For `fibers`: all that, and the oldest requests. Empty unless there are any.
Document describe_serving(const FiberSnapshot& snapshot);

}  // namespace biopsy
