#pragma once

#include "target/live_process.h"

namespace biopsy {

const ProcessTable& local_processes();

}  // namespace biopsy
