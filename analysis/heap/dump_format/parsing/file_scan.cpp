#include "heap/dump_format/parsing/file_scan.h"

#include <chrono>
#include <map>

#include "base/worker.h"
#include "heap/dump_format/parsing/scanner.h"

namespace biopsy::dump_format {
namespace {

constexpr size_t kMostWaitingChunks = 4;

// A read is over sooner than a sleeping thread could be woken.
std::unique_lock<std::mutex> lock_eagerly(std::mutex& mutex) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point until = Clock::now() + std::chrono::microseconds(100);
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock() && Clock::now() < until) continue;
  if (!lock) lock.lock();
  return lock;
}

class FileScan {
 public:
  FileScan(const HeapColumns& columns, const FileScanSteps& steps)
      : columns_(columns), steps_(steps) {}

  void run() {
    std::vector<std::jthread> workers;
    for (unsigned i = scan_worker_count(); i > 0; --i) {
      workers.push_back(start_worker([this] { work(false); }));
    }
    work(true);
    workers.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work(bool watches) noexcept {
    try {
      for (std::unique_ptr<Chunk> chunk = std::make_unique<Chunk>(); chunk != nullptr;) {
        if (watches) steps_.watch();
        const std::optional<uint64_t> turn = read(*chunk);
        if (!turn) return;
        scan_records(chunk->text(), columns_, chunk->batch);
        chunk = hand_in(*turn, std::move(chunk));
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      consumed_.notify_all();
    }
  }

  std::optional<uint64_t> read(Chunk& chunk) {
    const std::unique_lock lock = lock_eagerly(reading_);
    if (std::exchange(has_ended_, true) || !steps_.read(chunk)) return std::nullopt;
    has_ended_ = false;
    return turns_read_++;
  }

  // A chunk whose turn has not come is left for the thread that consumes the one before it.
  // Returns a chunk to read into next, or null after a failure.
  std::unique_ptr<Chunk> hand_in(uint64_t turn, std::unique_ptr<Chunk> chunk) {
    std::unique_lock lock = lock_eagerly(mutex_);
    waiting_[turn] = std::move(chunk);
    while (auto next = waiting_.extract(turns_consumed_)) {
      lock.unlock();
      steps_.consume(*next.mapped());
      lock = lock_eagerly(mutex_);
      ++turns_consumed_;
      if (chunk == nullptr) {
        chunk = std::move(next.mapped());
      } else {
        spare_.push_back(std::move(next.mapped()));
      }
      consumed_.notify_all();
    }
    consumed_.wait(lock, [&] { return failure_ || waiting_.size() < kMostWaitingChunks; });
    if (failure_) return nullptr;
    if (chunk != nullptr) return chunk;
    if (spare_.empty()) return std::make_unique<Chunk>();
    chunk = std::move(spare_.back());
    spare_.pop_back();
    return chunk;
  }

  const HeapColumns& columns_;
  const FileScanSteps& steps_;

  std::mutex reading_;
  bool has_ended_ = false;
  uint64_t turns_read_ = 0;

  std::mutex mutex_;
  std::condition_variable consumed_;
  std::map<uint64_t, std::unique_ptr<Chunk>> waiting_;
  uint64_t turns_consumed_ = 0;
  std::vector<std::unique_ptr<Chunk>> spare_;
  std::exception_ptr failure_;
};

}  // namespace

void scan_file(const HeapColumns& columns, const FileScanSteps& steps) {
  FileScan(columns, steps).run();
}

}  // namespace biopsy::dump_format
