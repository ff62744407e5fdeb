#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fibers/snapshot.h"
#include "findings/limits.h"
#include "findings/malloc_use.h"
#include "heap/diff/diff.h"
#include "heap/dominators/retained_outline.h"
#include "heap/heap.h"
#include "heap/leaks/leaks.h"
#include "heap/queries/resident_size.h"
#include "heap/queries/root_path.h"
#include "profile/recording.h"

namespace biopsy {

// The one object that keeps much of a heap.
struct MainHolder {
  OutlineEntry entry;
  std::optional<OutlineEntry> through;  // the largest group of what it keeps
  RootPath path;
  std::string variable;  // if it is known
};

struct HeapFinding {
  std::shared_ptr<Heap> heap;
  std::optional<MainHolder> holder;
};

struct GrowthFinding {
  std::optional<HeapDiff> diff;  // none where the first heap was not kept
  int64_t live_bytes = 0;
  Duration between{};
  bool is_alarming = false;
  std::vector<LeakSuspect> suspects;
  std::optional<int64_t> resident_bytes;
};

struct CpuFinding {
  Recording recording;
  double samples = 0;
  double percent = 0;  // of one core
  bool is_busy = false;
  bool has_enough_samples = false;          // to name a function
  std::optional<double> collector_samples;  // only where they are too many
};

// What `report` has learnt of one process.
struct Examination {
  template <typename Found>
  struct Part {
    std::optional<Found> found;
    std::string left_out;  // why not
  };

  struct Resident {
    Duration at{};  // since the process's turn began
    uint64_t bytes = 0;
  };

  int pid = 0;
  std::string title;
  std::string runtime;
  std::optional<FiberSnapshot> serving;  // taken first, before a server's timeout ends its requests
  Part<FiberSnapshot> fibers;
  Part<HeapFinding> heap;
  Part<GrowthFinding> growth;
  Part<CpuFinding> cpu;
  std::vector<Resident> trend;
  std::optional<ResidentSize> resident;        // at the last heap
  std::optional<uint64_t> unexplained_growth;  // steady, where no heap could be compared
  std::optional<MallocUse> malloc;
  std::vector<LimitOutlook> limits;
};

}  // namespace biopsy
