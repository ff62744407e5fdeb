#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "findings/examination.h"
#include "report/flames/flame_graph.h"
#include "report/report.h"

namespace biopsy {

// An Examination in words and pictures. It keeps no heap, so a whole cluster's take little room.
struct Incident {
  struct Finding {
    std::string_view kind;  // as in JSON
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

  using Resident = Examination::Resident;

  Incident(Examination examined, Monitor& monitor);

  int pid = 0;
  std::string title;
  std::string runtime;
  std::vector<Finding> findings;
  Part fibers, heap, growth, profile;
  std::vector<Resident> trend;
  std::optional<ResidentSize> resident;  // at the last heap

  std::vector<LimitOutlook> limits;

  std::optional<Crash> crash;
  std::optional<uint64_t> stuck_fibers;
  bool is_saturated = false;
  std::optional<Workers> workers;
  Duration oldest_request{};
  std::optional<Tally> live;
  std::optional<int64_t> growth_bytes;  // of the live heap
  std::optional<int64_t> resident_growth_bytes;
  std::vector<LeakSuspect> suspects;
  std::optional<double> cpu_percent;  // of one core

 private:
  // Each fills a part and adds its findings.
  void add_fibers(FiberSnapshot snapshot);
  void add_crash(const FiberSnapshot& snapshot);
  void add_saturation(const FiberSnapshot& snapshot);
  void add_heap(const HeapFinding& found, Monitor& monitor);
  void add_resident(const ResidentSize& size);
  void add_fragmentation(const MallocUse& use);
  void add_limits();
  void add_growth(GrowthFinding found);
  void add_profile(CpuFinding found);
};

}  // namespace biopsy
