#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "attach/budgets/cgroups.h"

// How many more tasks, descriptors and bytes of address space a process can have. Where the kernel
// keeps the most that it has ever had, that much counts as used, since it will need it again.
namespace biopsy {

struct Spare {
  uint64_t amount = UINT64_MAX;
  std::string limit;      // "RLIMIT_AS", "pids.max of its cgroup /app"
  bool binds_us = false;  // biopsy's own tasks count against it too
};

// Of a row of /proc/PID/limits. Nothing for "unlimited".
std::optional<uint64_t> soft_limit(int pid, std::string_view row);

// Unlimited where there are plenty.
Spare spare_tasks_of_user(int pid);

// One for each limit. `cgroups` are its own, of the controller "pids".
std::vector<Spare> spare_tasks(int pid, const Cgroups& cgroups);

// At this instant.
uint64_t free_tasks(const Cgroups& cgroups);

Spare spare_descriptors(int pid);
Spare spare_address_space(int pid);

}  // namespace biopsy
