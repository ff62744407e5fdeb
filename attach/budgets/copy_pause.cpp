#include "attach/budgets/copy_pause.h"

#include <algorithm>
#include <ctime>

#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/procfs/proc.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

struct Rates {
  Duration mapping;
  Duration page_table;
  Duration page;
};

// From bench/pause.py. They depend on the machine, and on how scattered the pages are. Huge pages
// cost next to nothing.
constexpr Rates kHighest{4us, 8us, 100ns};
constexpr Rates kLowest{1200ns, 1500ns, 40ns};

// Copying page tables takes up to this many times as long as walking them.
constexpr double kWalksInACopy = 2.75;

constexpr uint64_t kKibOfAPage = 4;

uint64_t pages_in(const proc::Fields& fields, std::string_view key) {
  return fields.number(key).value_or(0) / kKibOfAPage;
}

// The kernel leaves out the mappings that hold only what a file has.
uint64_t copied_pages(const proc::Fields& status, const std::vector<Mapping>& mappings) {
  uint64_t written_file_kib = 0;
  for (const Mapping& each : mappings) {
    if (each.inode != 0 && each.writable && !each.shared) written_file_kib += each.size() / 1024;
  }
  const uint64_t of_files = pages_in(status, "RssFile") + pages_in(status, "RssShmem");
  return pages_in(status, "RssAnon") + pages_in(status, "VmSwap") +
         std::min(of_files, written_file_kib / kKibOfAPage);
}

// Only a walk counts a process's huge pages, but it has no more small ones than the machine has.
uint64_t most_pages_to_walk(const proc::Fields& status) {
  const proc::Fields machine("/proc/meminfo");
  const uint64_t all = pages_in(machine, "AnonPages");
  const uint64_t huge = pages_in(machine, "AnonHugePages");
  const uint64_t own = pages_in(status, "RssAnon");
  return (huge > 0 && huge < all ? std::min(own, all - huge) : own) + pages_in(status, "VmSwap") +
         pages_in(status, "RssFile") + pages_in(status, "RssShmem");
}

Duration own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Duration estimate_copy_pause(int pid, const std::vector<Mapping>& mappings, Duration limit) {
  const proc::Fields status = proc::status(pid);
  const uint64_t pages = copied_pages(status, mappings);
  const Duration stop = 500us + guardian::estimate_stop(pid);
  const auto at = [&](const Rates& rates, uint64_t small_pages) -> Duration {
    return stop + mappings.size() * rates.mapping + pages_in(status, "VmPTE") * rates.page_table +
           small_pages * rates.page;
  };
  const Duration generous = at(kHighest, pages);

  // For this file the kernel visits the same tables and the same records of pages as for a copy.
  // The process runs on, but may have to wait to map memory, so the walk must fit the limit too.
  if (generous <= limit || at(kLowest, most_pages_to_walk(status)) > limit) return generous;
  const Duration before = own_cpu_time();
  const proc::Fields walked(proc::path(pid, "smaps_rollup"));
  const auto of_tables =
      std::chrono::duration_cast<Duration>((own_cpu_time() - before) * kWalksInACopy);
  if (!walked.number("AnonHugePages")) return generous;
  const uint64_t small_pages = pages - std::min(pages, pages_in(walked, "AnonHugePages"));
  return std::clamp<Duration>(stop + mappings.size() * kLowest.mapping + of_tables,
                              at(kLowest, small_pages), generous);
}

}  // namespace biopsy
