#pragma once

#include <map>
#include <string>

#include "report/fibers/fibers_report.h"

namespace biopsy {

// One screen after another of `fibers --watch`: a line for each group, with how its count changed.
class FiberChanges {
 public:
  Document next_screen(const FibersReport& report);

 private:
  using Key = std::pair<std::string, std::string>;  // what they do, and where

  std::optional<std::map<Key, int64_t>> earlier_;
};

}  // namespace biopsy
