#pragma once

#include <map>
#include <mutex>

#include "target/kernel_threads.h"

namespace biopsy::proc {

// Finds a process's threads by the ids that they have in its own PID namespace.
class ThreadFinder {
 public:
  explicit ThreadFinder(int pid) : pid_(pid) {}
  std::unique_ptr<KernelThread> open(int own_id);

 private:
  int pid_;
  std::mutex mutex_;
  std::map<int, int> own_ids_;  // by this machine's
};

// By the id that this machine gives it.
std::unique_ptr<KernelThread> open_thread(int pid, int id);
std::optional<KernelThread::Turns> turns_of(int pid, int id);

}  // namespace biopsy::proc
