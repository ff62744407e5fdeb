#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fibers/snapshot.h"
#include "heap/heap.h"
#include "heap/queries/resident_size.h"
#include "profile/recording.h"
#include "report/flames/flame_graph.h"
#include "report/report.h"

namespace biopsy {

// What was learnt of one process. It keeps no heap, so a whole cluster's take little room.
struct Incident {
  struct Finding {
    std::string_view kind;  // "stuck", "memory", "resident", "growth", "cpu" or "collector"
    bool is_alarming = false;
    std::string summary;
    std::vector<std::string> details;
  };

  struct Part {
    Document document;
    std::unique_ptr<Report> report;  // for JSON; null if the part is missing, and for the heap
    std::optional<FlameGraph> flames;
    std::string left_out;  // why it is missing, if it is
  };

  struct Resident {
    Duration at{};  // since the process's turn began
    uint64_t bytes = 0;
  };

  // The variable that holds the first object of a path, or nothing.
  using Namer = std::function<std::string(const std::vector<Address>& path)>;

  // Each fills a part and adds its findings.
  void add_fibers(FiberSnapshot snapshot);
  void add_heap(const std::shared_ptr<Heap>& taken, const Namer& name, Monitor& monitor);
  void add_resident(const ResidentSize& size);
  void add_growth(const Heap& first, const Heap& last, Duration between, Monitor& monitor);
  void add_profile(Recording recording);

  int pid = 0;
  std::string title;
  std::string runtime;
  std::vector<Finding> findings;
  Part fibers, heap, growth, profile;
  std::vector<Resident> trend;
  std::optional<ResidentSize> resident;  // at the last heap

  std::optional<uint64_t> stuck_fibers;
  std::optional<Tally> live;
  std::optional<int64_t> growth_bytes;  // of the live heap
  std::optional<double> cpu_percent;    // of one core
};

}  // namespace biopsy
