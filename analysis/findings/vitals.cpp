#include "findings/vitals.h"

#include <algorithm>

#include "findings/outlier.h"

namespace biopsy {
namespace {

void mark_outliers(std::vector<Vitals>& processes, int parent) {
  for (Vitals& process : processes) {
    std::vector<double> others;
    for (const Vitals& other : processes) {
      if (&other == &process || other.pid == parent) continue;
      others.push_back(other[Gauge::kResident].value_or(0));
    }
    process.is_outlier = is_far_above(process[Gauge::kResident].value_or(0), std::move(others));
  }
}

}  // namespace

Reading::Reading(int root, std::vector<Vitals> parts) : processes(std::move(parts)) {
  mark_outliers(processes, root);
  total.pid = root;
  if (processes.empty()) return;
  for (const GaugeSpelling& each : kGauges) {
    if (each.total == GaugeSpelling::Total::kSum) total[each.gauge] = 0;
  }
  total.calls.emplace();
  for (const Vitals& part : processes) {
    for (const GaugeSpelling& each : kGauges) {
      std::optional<double>& sum = total[each.gauge];
      const std::optional<double> value = part[each.gauge];
      if (each.total == GaugeSpelling::Total::kSum) {
        sum = sum && value ? std::optional(*sum + *value) : std::nullopt;
      } else if (value &&
                 (!sum || (*value > *sum) == (each.total == GaugeSpelling::Total::kMost))) {
        sum = value;
      }
    }
    for (const LimitOutlook& limit : part.limits) {
      const auto same = std::ranges::find(total.limits, limit.kind, &Limit::kind);
      if (same == total.limits.end()) {
        total.limits.push_back(limit);
      } else if (limit.percent() > same->percent()) {
        *same = limit;
      }
    }
    total.fibers_age = std::max(total.fibers_age, part.fibers_age);
    total.pause += part.pause;
    // A parent that does not preload the workers' code has no such method.
    if (!part.calls && part.pid == root && processes.size() > 1) continue;
    if (!part.calls) total.calls.reset();
    if (total.calls)
      total.calls->insert(total.calls->end(), part.calls->begin(), part.calls->end());
  }
}

}  // namespace biopsy
