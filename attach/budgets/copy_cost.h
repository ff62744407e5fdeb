#pragma once

#include <cstdint>

#include "attach/budgets/headroom.h"
#include "base/duration.h"
#include "target/memory/mapping.h"
#include "target/safeguards.h"

namespace biopsy {

// Throws Unsafe if a copy would take too long or too much. Gives the expected pause.
Duration check_copy_cost(int pid, const std::vector<Mapping>& mappings,
                         const Safeguards& safeguards);

// The free memory without which that refuses.
uint64_t memory_for_copy(int pid);

// Looks at the target's limits for as long as its copy exists. The copy is the OOM killer's first
// choice, but some cgroups are killed as a whole.
class CopyWatch {
 public:
  CopyWatch(int pid, const Safeguards& safeguards);

  // The less room there is, the sooner.
  Clock::time_point next_look() const { return next_look_; }

  // Throws Unsafe if the copy has to go. Does nothing before next_look().
  void look();

 private:
  int pid_;
  Safeguards safeguards_;
  Headroom headroom_;
  Cgroups task_groups_;
  uint64_t least_free_;
  Clock::time_point next_look_;
};

}  // namespace biopsy
