#pragma once

#include <string>
#include <string_view>

#include "commands/command.h"

namespace biopsy {

// The commands whose first word is `group`, or all of them if it is empty.
std::string list_commands(std::string_view group);

std::string describe_command(const Command& command);

}  // namespace biopsy
