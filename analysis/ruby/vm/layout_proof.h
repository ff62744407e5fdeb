#pragma once

#include <string_view>

#include "ruby/values/objects.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// Whether the VM, its main thread and that thread's fiber all point at each other.
bool is_vm(const Objects& objects, Address vm);

// Holds each group of the layout's fields against the process, and moves those that a build can
// move to where they fit. A group that fits nowhere is taken out and gets a note, unless nothing
// can be read without it: then the result is its name.
std::string_view prove_layout(const Memory& memory, const Interpreter& ruby, VmRoots& roots);

}  // namespace biopsy::ruby
