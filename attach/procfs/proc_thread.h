#pragma once

#include "target/kernel_threads.h"

namespace biopsy::proc {

// KernelThreads::watch_thread() for a process of this machine.
std::unique_ptr<KernelThread> watch_thread(int pid, int own_id);

// The same by the id that this machine gives it.
std::unique_ptr<KernelThread> open_thread(int pid, int id);

}  // namespace biopsy::proc
