#pragma once

#include "ruby/vm/interpreter.h"
#include "ruby/vm/layout.h"
#include "target/symbols/modules.h"

namespace biopsy::ruby {

// Where reading a Ruby from outside starts.
struct VmRoots {
  Layout layout;
  Address vm;
  Address symbols;                    // the Array that leads from an ID to its name; may be null
  const Module* library = nullptr;    // libruby, or the executable of a static build
  std::vector<std::string> unproven;  // a note for each group of fields that was taken out
};

// Throws an Error unless the target's memory bears a layout out.
VmRoots find_vm_roots(const Target& target, const Interpreter& ruby, const Modules& modules);

// The library's variables. A stripped build names few of them, so they are told by what they hold.
std::vector<uint64_t> variables_of(const Memory& memory, const Module& library);

// "3.3"
std::string series_of(const Interpreter& ruby);

}  // namespace biopsy::ruby
