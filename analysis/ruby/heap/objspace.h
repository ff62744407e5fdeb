#pragma once

#include "ruby/vm/vm.h"
#include "runtime/runtime_build.h"

// objspace.so, the extension that writes dumps. Every Ruby has it, and few programs load it.
namespace biopsy::ruby {

// Loads it into a copy, unless the program has.
void load_objspace(Vm& vm, Vm::Value object_space);

// The obstacle that it may name is a missing objspace.so.
RuntimeBuild identify(const Target& target);

}  // namespace biopsy::ruby
