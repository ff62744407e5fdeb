#pragma once

#include "attach/debugger/debugger.h"
#include "attach/procfs/proc.h"

namespace biopsy {

// A process's memory as its debugger shows it: without the breakpoints.
class DebuggerMemory : public Memory {
 public:
  DebuggerMemory(Debugger& debugger, int pid) : debugger_(debugger), pid_(pid) {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    // gdb gives all or nothing.
    const size_t readable = proc::read_memory(pid_, address, into);
    return readable == 0 ? 0 : debugger_.read_memory(address, into.first(readable));
  }

 private:
  Debugger& debugger_;
  int pid_;
};

}  // namespace biopsy
