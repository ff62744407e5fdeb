#pragma once

#include "commands/command.h"

namespace biopsy {

// The entries of command_table(), each in a file of its name.
Command heap_dump_command();
Command heap_summary_command();
Command heap_types_command();
Command fibers_command();

}  // namespace biopsy
