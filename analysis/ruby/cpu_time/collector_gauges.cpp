#include "ruby/cpu_time/collector_gauges.h"

#include "ruby/cpu_time/thread_watcher.h"
#include "ruby/fibers/heap_fibers.h"

namespace biopsy::ruby {
namespace {

// A total, and the CPU time at which the collector last began.
struct Stopwatch {
  uint64_t total_nanoseconds;
  uint64_t began_seconds;
  uint64_t began_nanoseconds;

  bool is_plausible() const {
    constexpr uint64_t kBillion = 1'000'000'000;
    return began_nanoseconds < kBillion && began_seconds < kBillion &&
           total_nanoseconds < kBillion * kBillion;
  }
};

}  // namespace

CollectorGauges::CollectorGauges(const Target& target)
    : target_(target),
      ruby_(target),
      modules_(target),
      roots_(find_vm_roots(target, ruby_, modules_)),
      count_(ThreadWatcher(target, ruby_, roots_).collection_count()) {}

std::optional<uint64_t> CollectorGauges::collections() const {
  return count_ ? target_.try_read<uint64_t>(count_) : std::nullopt;
}

std::optional<Duration> CollectorGauges::stopwatch_at(uint64_t offset) const {
  const auto stopwatch = target_.try_read<Stopwatch>(count_ + offset);
  if (!stopwatch || !stopwatch->is_plausible()) return std::nullopt;
  return Duration(stopwatch->total_nanoseconds);
}

// The stopwatches follow the count. From 3.3 on, marking and sweeping have one each.
std::optional<Duration> CollectorGauges::time() const {
  if (!count_ || !ruby_.is_at_least(3, 1) || ruby_.is_at_least(4, 1)) return std::nullopt;
  if (!ruby_.is_at_least(3, 3)) return stopwatch_at(ruby_.is_at_least(3, 2) ? 16 : 32);
  const auto marking = stopwatch_at(8);
  const auto sweeping = stopwatch_at(8 + sizeof(Stopwatch));
  if (!marking || !sweeping) return std::nullopt;
  return *marking + *sweeping;
}

std::optional<uint64_t> CollectorGauges::heap_bytes() const {
  const auto pages = count_heap_pages(target_, roots_);
  if (!pages) return std::nullopt;
  return *pages << (ruby_.is_at_least(3, 2) ? 16 : 14);
}

}  // namespace biopsy::ruby
