#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "findings/limits.h"

// What `watch` reads at one moment.
namespace biopsy {

enum class Gauge : uint8_t {
  kResident,
  kCpu,
  kHeap,
  kCollections,
  kCollectorTime,
  kFibers,
  kStuck,
  kAge,  // of the oldest request
  kMemory,
  kTimeToOom,  // infinite unless memory grows
  kMappings,
  kDescriptors,
  kTasks,
  kThrottled,
};

struct GaugeSpelling {
  enum class Unit : uint8_t { kBytes, kPercent, kCount, kMilliseconds };

  // Of several processes: the sum, or else the extreme of those that are known.
  enum class Total : uint8_t { kSum, kMost, kLeast };

  Gauge gauge;
  std::string_view word;  // in the table's heading and in --when
  std::string_view key;   // in JSON and StatsD
  Unit unit;
  Total total = Total::kSum;

  // The others get a column only when a condition names them.
  bool is_usual() const { return total == Total::kSum; }
};

inline constexpr std::array<GaugeSpelling, 14> kGauges{{
    {Gauge::kResident, "rss", "rss_bytes", GaugeSpelling::Unit::kBytes},
    {Gauge::kCpu, "cpu", "cpu_percent", GaugeSpelling::Unit::kPercent},
    {Gauge::kHeap, "heap", "heap_bytes", GaugeSpelling::Unit::kBytes},
    {Gauge::kCollections, "gcs", "gc_count", GaugeSpelling::Unit::kCount},
    {Gauge::kCollectorTime, "gc-time", "gc_time_ms", GaugeSpelling::Unit::kMilliseconds},
    {Gauge::kFibers, "fibers", "fibers", GaugeSpelling::Unit::kCount},
    {Gauge::kStuck, "stuck", "stuck_fibers", GaugeSpelling::Unit::kCount},
    {Gauge::kAge, "age", "oldest_request_ms", GaugeSpelling::Unit::kMilliseconds,
     GaugeSpelling::Total::kMost},
    {Gauge::kMemory, "memory", "memory_percent", GaugeSpelling::Unit::kPercent,
     GaugeSpelling::Total::kMost},
    {Gauge::kTimeToOom, "oom", "oom_ms", GaugeSpelling::Unit::kMilliseconds,
     GaugeSpelling::Total::kLeast},
    {Gauge::kMappings, "maps", "mappings_percent", GaugeSpelling::Unit::kPercent,
     GaugeSpelling::Total::kMost},
    {Gauge::kDescriptors, "fds", "descriptors_percent", GaugeSpelling::Unit::kPercent,
     GaugeSpelling::Total::kMost},
    {Gauge::kTasks, "tasks", "tasks_percent", GaugeSpelling::Unit::kPercent,
     GaugeSpelling::Total::kMost},
    {Gauge::kThrottled, "throttled", "throttled_percent", GaugeSpelling::Unit::kPercent,
     GaugeSpelling::Total::kMost},
}};

inline std::optional<double> as_figure(std::optional<uint64_t> count) {
  return count ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

// Of one process, or the sum of several.
struct Vitals {
  int pid = 0;
  size_t seat = 0;  // a small number that a later process takes over, unlike a pid
  std::string title;
  std::array<std::optional<double>, kGauges.size()> gauges;
  std::optional<Duration> fibers_age;
  std::string oldest_request;                  // its name
  Duration pause{};                            // since the last reading
  std::optional<std::vector<Duration>> calls;  // of the timed method, that ended since then
  bool is_outlier = false;
  std::vector<LimitOutlook> limits;
  std::optional<Duration> time_for_copy;  // until a copy no longer fits, if it does now
  Duration foresight{};  // how far ahead that and the time to the OOM kill can be trusted

  std::optional<double>& operator[](Gauge gauge) { return gauges[static_cast<size_t>(gauge)]; }
  std::optional<double> operator[](Gauge gauge) const { return gauges[static_cast<size_t>(gauge)]; }
};

struct Reading {
  // Sums the processes, and marks the outlier. A sum is unknown if any part of it is.
  Reading(int root, std::vector<Vitals> parts);

  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
  std::vector<Vitals> processes;
  Vitals total;
};

// A process that has ended, and the files that keep its last readings.
struct Exit {
  int pid = 0;
  Ending ending;
  std::vector<std::string> files;
};

// A trigger that fired, and the files that came of it.
struct Firing {
  std::string condition;
  int pid = 0;
  std::vector<std::string> files;
};

}  // namespace biopsy
