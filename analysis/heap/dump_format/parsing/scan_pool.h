#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "heap/dump_format/record.h"

namespace biopsy::dump_format {

// Whole lines of a dump, and the records in them once they are scanned.
struct Chunk {
  FlatArray<char> buffer;
  size_t filled = 0;
  RecordBatch batch;

  std::string_view text() const { return {buffer.begin(), filled}; }
};

// How many threads are worth starting besides the caller's.
unsigned scan_worker_count();

// Scans chunks on the other cores, and hands them back in order. For one calling thread.
class ScanPool {
 public:
  explicit ScanPool(const HeapColumns& columns) : columns_(columns) {}
  ScanPool(const ScanPool&) = delete;
  ~ScanPool();

  void add(std::unique_ptr<Chunk> chunk);

  // The oldest chunk, if it is scanned. With `insist`, or when enough are queued, the caller helps
  // to scan until it is. Null if there is none.
  std::unique_ptr<Chunk> take(bool insist);

 private:
  struct Job {
    std::unique_ptr<Chunk> chunk;
    bool done = false;
    std::exception_ptr failure;
  };

  void start_workers();
  void work();
  bool scan_next(std::unique_lock<std::mutex>& lock);

  const HeapColumns columns_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable scanned_;
  std::deque<Job> jobs_;
  size_t started_ = 0;  // how many of jobs_, from the front
  size_t chunks_added_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace biopsy::dump_format
