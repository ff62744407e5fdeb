#pragma once

#include <memory>

#include "target/live_process.h"

namespace biopsy::proc {

// Null, with errno set, if the process is out of reach.
std::unique_ptr<ProcessPages> open_pages(int pid);

}  // namespace biopsy::proc
