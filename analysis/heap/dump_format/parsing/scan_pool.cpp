#include "heap/dump_format/parsing/scan_pool.h"

#include <algorithm>

#include "base/budget/budget.h"
#include "base/worker.h"
#include "heap/dump_format/parsing/scanner.h"

namespace biopsy::dump_format {

// Reading and merging are done by one thread at a time, which three more are enough to keep busy.
unsigned scan_worker_count() {
  if (!Budget::current().allows_workers()) return 0;
  return std::clamp(std::thread::hardware_concurrency(), 1U, 4U) - 1;
}

ScanPool::~ScanPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  added_.notify_all();
}

void ScanPool::add(std::unique_ptr<Chunk> chunk) {
  if (++chunks_added_ == 2) start_workers();
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back({std::move(chunk)});
  }
  added_.notify_one();
}

std::unique_ptr<Chunk> ScanPool::take(bool insist) {
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return nullptr;
  while (!jobs_.front().done) {
    if (!insist && jobs_.size() <= 4 + 2 * workers_.size()) return nullptr;
    if (!scan_next(lock)) scanned_.wait(lock);
  }
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  --started_;
  if (job.failure) std::rethrow_exception(job.failure);
  return std::move(job.chunk);
}

void ScanPool::start_workers() {
  for (unsigned i = scan_worker_count(); i > 0; --i)
    workers_.push_back(start_worker([this] { work(); }));
}

void ScanPool::work() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    if (!scan_next(lock)) added_.wait(lock);
  }
}

bool ScanPool::scan_next(std::unique_lock<std::mutex>& lock) {
  if (started_ == jobs_.size()) return false;
  Job& job = jobs_[started_++];
  lock.unlock();
  try {
    scan_records(job.chunk->text(), columns_, job.chunk->batch);
  } catch (...) {
    job.failure = std::current_exception();
  }
  lock.lock();
  job.done = true;
  scanned_.notify_one();
  return true;
}

}  // namespace biopsy::dump_format
