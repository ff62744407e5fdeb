#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "arch/registers.h"
#include "base/duration.h"
#include "base/io/descriptor.h"

namespace biopsy::sampling {

// A perf event by which the kernel copies one thread's registers and stack into a ring, each time
// that the thread has used a period of processor time. It goes when we do.
class PerfClock {
 public:
  struct Settings {
    Duration period{};
    size_t ring_bytes = 0;  // a power of two; less is taken if no more may be locked
    bool counts_kernel = true;
  };

  // What the ring held besides samples.
  struct News {
    uint64_t lost = 0;
    bool threads_changed = false;  // one was started or renamed
  };

  using OnSample = std::function<void(const Registers&, std::span<const std::byte> stack)>;

  // Null, with errno set, if the kernel refuses.
  static std::unique_ptr<PerfClock> open(int thread, const Settings& settings);

  PerfClock(const PerfClock&) = delete;
  ~PerfClock();

  // Passes on nothing that came after an exec.
  News drain(const OnSample& on_sample);

 private:
  PerfClock(Descriptor event, std::span<std::byte> mapping)
      : event_(std::move(event)), mapping_(mapping) {}

  std::span<const std::byte> bytes_at(uint64_t position, size_t count);
  uint64_t word_at(uint64_t position) const;
  void read_sample(uint64_t position, const OnSample& on_sample);
  std::span<const std::byte> ring() const;

  Descriptor event_;
  std::span<std::byte> mapping_;   // a page of control, then the ring
  std::vector<std::byte> joined_;  // a stack that lay across the ring's end
  bool has_execed_ = false;
};

}  // namespace biopsy::sampling
