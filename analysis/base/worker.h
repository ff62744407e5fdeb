#pragma once

#include <functional>
#include <thread>

namespace biopsy {

// A thread that takes no signals, which belong to the debugger or the shell, and that is joined
// when this goes out of scope. `work` must not throw. Where no thread can be had, the result is not
// joinable() and `work` has not run.
std::jthread start_worker(std::function<void()> work);

// Runs both, at once if it can. Only `here` may use a Monitor.
void run_together(const std::function<void()>& here, const std::function<void()>& elsewhere);

}  // namespace biopsy
