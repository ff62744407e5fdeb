#pragma once

#include <cstdint>
#include <string>

#include "attach/budgets/cgroups.h"
#include "target/safeguards.h"

namespace biopsy {

// A guardian or two, and a thread that keeps time.
constexpr uint64_t kOwnTasks = 3;

// The memory that stays free for the target, beside a job that holds `taken`. A large job takes
// longer to notice a shortage and to give its memory back.
uint64_t memory_to_leave(uint64_t taken);

// Throws Unsafe unless the limits of `pid` can be seen, and can spare this. Of tasks, descriptors
// and address space a job gets a quarter of what is spare. `job` is like "a copy of process 4211".
void check_needs(int pid, const Needs& needs, const std::string& job, const Safeguards& safeguards);

// Throws Unsafe if no mount shows these cgroups. `check` is the name for --skip-check.
void require_visible(int pid, const Cgroups& cgroups, std::string_view check);

}  // namespace biopsy
