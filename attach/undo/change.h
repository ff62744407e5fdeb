#pragma once

#include <functional>
#include <string>
#include <vector>

#include "target/target.h"

namespace biopsy {

// A write to a target that has to be taken back.
struct Change {
  Address address;
  std::string found;  // what must be there now
  std::string wanted;
  std::string original;  // what undoing it writes
  bool replaces_instructions = false;
};

// One run at a time may make changes of one kind to a process. The numbers are shared between runs.
enum class ChangeKind : uint8_t { kAllocationHooks = 1 };

using WriteMemory = std::function<void(Address, std::string_view)>;

// Both need every thread stopped.

// Makes all of them, or none: false if the memory is no longer as it was found, or if a thread is
// midway through instructions that would go.
bool apply_changes(const std::vector<Change>& changes, const std::vector<Thread>& threads,
                   const Memory& memory, const WriteMemory& write);

// Last first. What has been overwritten since, or was never written, is left alone.
void undo_changes(const std::vector<Change>& changes, const Memory& memory,
                  const WriteMemory& write);

}  // namespace biopsy
