#pragma once

#include <vector>

#include "attach/arch/machine.h"

// The system calls that our code makes in a target, as a seccomp filter sees them.
namespace biopsy {

// What a filter has to let through, or at least survive.
struct NeededCall {
  std::string_view name;
  machine::SystemCall call;
  bool may_fail = false;
};
std::vector<NeededCall> system_calls_of_copy();
std::vector<NeededCall> system_calls_in_place();
std::vector<NeededCall> system_calls_of_hooks();
std::vector<NeededCall> system_calls_of_pipe();
std::vector<NeededCall> system_calls_of_reaping();
NeededCall system_call_of_entry();

}  // namespace biopsy
