#include "attach/stack_sampling/perf_clock.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>

#include "attach/arch/machine.h"
#include "attach/stack_sampling/registers.h"

namespace biopsy::sampling {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kSmallestRing = 32 << 10;

// A record's length has 16 bits. Each takes the full room, but only what is in use is copied.
constexpr size_t kMostStackBytes = 63 << 10;
constexpr size_t kLeastSamplesInRing = 8;

size_t page_bytes() {
  return static_cast<size_t>(getpagesize());
}

Descriptor open_event(int thread, const PerfClock::Settings& settings, size_t ring_bytes) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.sample_period = settings.period.count();
  event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = machine::perf_register_mask();
  event.sample_stack_user = std::min(kMostStackBytes, ring_bytes / kLeastSamplesInRing);
  event.exclude_kernel = settings.counts_kernel ? 0 : 1;
  event.exclude_hv = 1;
  event.task = 1;
  event.comm = 1;
  event.comm_exec = 1;
  return Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

}  // namespace

std::unique_ptr<PerfClock> PerfClock::open(int thread, const Settings& settings) {
  for (size_t ring_bytes = settings.ring_bytes; ring_bytes >= kSmallestRing; ring_bytes /= 2) {
    Descriptor event = open_event(thread, settings, ring_bytes);
    if (!event) return nullptr;
    const size_t length = page_bytes() + ring_bytes;
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, event.number(), 0);
    if (start == MAP_FAILED) continue;
    return std::unique_ptr<PerfClock>(
        new PerfClock(std::move(event), {static_cast<std::byte*>(start), length}));
  }
  errno = ENOMEM;
  return nullptr;
}

PerfClock::~PerfClock() {
  munmap(mapping_.data(), mapping_.size());
}

std::span<const std::byte> PerfClock::ring() const {
  return mapping_.subspan(page_bytes());
}

// Records are made of whole words, so none of those lies across the end.
uint64_t PerfClock::word_at(uint64_t position) const {
  uint64_t word = 0;
  std::memcpy(&word, &ring()[position % ring().size()], sizeof word);
  return word;
}

std::span<const std::byte> PerfClock::bytes_at(uint64_t position, size_t count) {
  const std::span<const std::byte> rest = ring().subspan(position % ring().size());
  if (count <= rest.size()) return rest.first(count);
  joined_.assign(rest.begin(), rest.end());
  joined_.insert(joined_.end(), ring().data(), ring().data() + (count - rest.size()));
  return joined_;
}

void PerfClock::read_sample(uint64_t position, const OnSample& on_sample) {
  const auto next = [&] { return word_at(std::exchange(position, position + kWord)); };
  if (next() != PERF_SAMPLE_REGS_ABI_64) return;
  std::array<uint64_t, 64> room{};
  const auto values = std::span(room).first(std::popcount(machine::perf_register_mask()));
  std::generate(values.begin(), values.end(), next);
  const uint64_t reserved = next();
  const uint64_t used = reserved == 0 ? 0 : std::min(reserved, word_at(position + reserved));
  on_sample(registers_from_perf(values), bytes_at(position, used));
}

PerfClock::News PerfClock::drain(const OnSample& on_sample) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(mapping_.data());
  const uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  News news;
  for (uint64_t at = control.data_tail; at < head && !has_execed_;) {
    const auto header = std::bit_cast<perf_event_header>(word_at(at));
    if (header.size == 0) break;
    if (header.type == PERF_RECORD_SAMPLE) read_sample(at + kWord, on_sample);
    if (header.type == PERF_RECORD_LOST) news.lost += word_at(at + 2 * kWord);
    if (header.type == PERF_RECORD_COMM) {
      has_execed_ = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    }
    if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_COMM) {
      news.threads_changed = true;
    }
    at += header.size;
    std::atomic_ref(control.data_tail).store(at, std::memory_order_release);
  }
  return news;
}

}  // namespace biopsy::sampling
