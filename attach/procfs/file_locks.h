#pragma once

#include "target/target.h"

namespace biopsy::proc {

// Target::file_lock_of() for a process of this machine.
FileLock file_lock_of(int pid, int descriptor);

}  // namespace biopsy::proc
