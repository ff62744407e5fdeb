#include "attach/procfs/scheduler_clock.h"

#include <fmt/core.h>
#include <sched.h>

#include <cstdlib>
#include <ctime>

#include "attach/procfs/proc.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

std::optional<Duration> end_of_turn(const std::string& folder) {
  const auto record = read_scheduler_record(folder);
  return record ? std::optional(record->last_counted) : std::nullopt;
}

// Only a thread that runs on a processor can read its clock.
std::optional<Clock::time_point> find_zero_of(int processor) {
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(processor, &one);
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      sched_setaffinity(0, sizeof one, &one) != 0) {
    return std::nullopt;
  }
  timespec ignored{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ignored);  // brings the record up to date
  const auto reading = end_of_turn("/proc/thread-self");
  const Clock::time_point now = Clock::now();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return reading ? std::optional(now - *reading) : std::nullopt;
}

}  // namespace

std::optional<SchedulerRecord> read_scheduler_record(const std::string& folder) {
  const std::string lines = read_whole_file(folder + "/sched").value_or("");
  const auto value_of = [&](std::string_view key) {
    const size_t colon = lines.find(':', lines.find(key));
    return colon == std::string::npos ? "" : &lines[colon + 1];
  };
  char* point = nullptr;
  const std::chrono::milliseconds whole(std::strtoll(value_of("\nse.exec_start"), &point, 10));
  if (*point != '.' || whole.count() == 0) return std::nullopt;
  return {{whole + Duration(std::strtoll(point + 1, nullptr, 10)),
           std::strtoull(value_of("\nnr_switches"), nullptr, 10)}};
}

std::optional<Clock::time_point> SchedulerClock::last_ran(int pid, int thread) {
  constexpr size_t kProcessorField = 36;
  const std::string folder = proc::path(pid, fmt::format("task/{}", thread));
  const auto ended = end_of_turn(folder);
  const auto number = parse_unsigned(proc::stat_field(folder, kProcessorField));
  if (!ended || !number || *number >= CPU_SETSIZE) return std::nullopt;
  const auto processor = static_cast<int>(*number);
  if (!zero_of_.contains(processor)) zero_of_[processor] = find_zero_of(processor);
  const auto& zero = zero_of_[processor];
  return zero ? std::optional(std::min(*zero + *ended, Clock::now())) : std::nullopt;
}

}  // namespace biopsy
