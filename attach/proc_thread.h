#pragma once

#include "target/kernel_threads.h"

namespace biopsy::proc {

// KernelThreads::watch_thread() for a process of this machine.
std::unique_ptr<KernelThread> watch_thread(int pid, int own_id);

}  // namespace biopsy::proc
