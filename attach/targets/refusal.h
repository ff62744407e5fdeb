#pragma once

#include <string>

#include "base/error.h"

namespace biopsy {

// Why the kernel does not let us attach to `pid`, and how to get past it. `proc_folder` is where
// /proc is read.
Error explain_refusal(int pid, const std::string& proc_folder = "/proc");

Error process_exited(int pid);

}  // namespace biopsy
