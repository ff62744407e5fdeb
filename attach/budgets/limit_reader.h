#pragma once

#include <memory>

#include "target/live_process.h"

namespace biopsy {

std::unique_ptr<LimitReader> open_limit_reader(int pid);

}  // namespace biopsy
