#include "base/worker.h"

#include <csignal>
#include <system_error>

namespace biopsy {

std::jthread start_worker(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread thread;
  try {
    thread = std::jthread(std::move(work));
  } catch (const std::system_error&) {
    // A container's limit on tasks: the caller does the work itself.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

void run_together(const std::function<void()>& here, const std::function<void()>& elsewhere) {
  const std::jthread worker = start_worker(elsewhere);
  here();
  if (!worker.joinable()) elsewhere();
}

}  // namespace biopsy
