#pragma once

#include <optional>
#include <vector>

#include "findings/malloc_use.h"
#include "heap/leaks/leaks.h"
#include "heap/queries/resident_size.h"

namespace biopsy {

struct LeakHunt {
  std::vector<LeakSuspect> suspects;
  std::vector<LeakSuspect> slowing;        // without a suspect: what uneven dumps may have hidden
  std::vector<Tally> reachable;            // in each snapshot
  std::optional<Duration> elapsed;         // from the first to the last; dumps do not record it
  std::optional<ResidentSize> resident;    // of a process, at the last snapshot
  std::optional<int64_t> resident_growth;  // since the first
  std::optional<MallocUse> malloc;         // at the last snapshot, if it could be read
  bool is_garbage_piling_up = false;
  bool records_sites = false;  // whether the runtime can
  uint64_t skipped_lines = 0;
  bool has_unseen_workers = false;  // of a process without a suspect
};

}  // namespace biopsy
