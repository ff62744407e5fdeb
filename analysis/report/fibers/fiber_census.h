#pragma once

#include <map>

#include "fibers/snapshot.h"
#include "report/report.h"

namespace biopsy {

// The fibers of several processes, counted by where they were spawned.
class FiberCensus : public Report {
 public:
  void add(const FiberSnapshot& snapshot, const Fiber& fiber);

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  struct Counts {
    uint64_t fibers = 0;
    uint64_t stuck = 0;
  };

  std::vector<std::pair<std::string, Counts>> largest_first() const;

  std::map<std::string, Counts> by_site_;
};

}  // namespace biopsy
