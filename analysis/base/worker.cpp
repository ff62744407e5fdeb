#include "base/worker.h"

#include <csignal>
#include <exception>
#include <system_error>

#include "base/budget/budget.h"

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
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      elsewhere();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  std::jthread worker = Budget::current().allows_workers() ? start_worker(work) : std::jthread();
  here();
  worker.joinable() ? worker.join() : work();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace biopsy
