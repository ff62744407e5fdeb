#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/cli/session.h"

namespace biopsy {

// Runs or describes one of kShellWords. Nothing if `words` are for the table of commands.
std::optional<ExitCode> run_shell_word(FrontEnd& shell, const std::vector<std::string>& words);

}  // namespace biopsy
