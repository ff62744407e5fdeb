#include "commands/watch/collectors.h"

#include <memory>

#include "crystal/gc/counters.h"
#include "report/watch/readings.h"
#include "ruby/cpu_time/collector_gauges.h"

namespace biopsy {

ReadCollector open_ruby_collector(const Target& target) {
  return [gauges = std::make_shared<ruby::CollectorGauges>(target)](Vitals& vitals) {
    vitals[Gauge::kCollections] = as_figure(gauges->collections());
    if (const auto time = gauges->time()) vitals[Gauge::kCollectorTime] = in_milliseconds(*time);
    vitals[Gauge::kHeap] = as_figure(gauges->heap_bytes());
  };
}

ReadCollector open_crystal_collector(const Target& target) {
  namespace gc = crystal::gc;
  const Modules modules(target);
  std::optional<gc::CounterPlaces> places = gc::find_counters(target, modules);
  // A collector before 8.2 fails that search, but still shows its count of collections.
  if (!places) places.emplace(target, modules, gc::require_tables(target, modules));
  return [&target, places = *places](Vitals& vitals) {
    const gc::Counters counters = places.read(target);
    vitals[Gauge::kCollections] = as_figure(counters.collections);
    vitals[Gauge::kHeap] = as_figure(counters.heap_bytes);
  };
}

}  // namespace biopsy
