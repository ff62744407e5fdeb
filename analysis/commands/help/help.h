#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "commands/command.h"
#include "commands/help/shell_words.h"

namespace biopsy {

// The commands whose first word is `group`, or all of them if it is empty.
std::string list_commands(std::string_view group);

std::string describe_command(const Command& command);
std::string describe_word(const ShellWord& word);

bool asks_for_help(std::string_view word);

// The pieces of help, for the man page and the completions.
std::string usage_of(const Command& command);
std::string usage_of(const ShellWord& word);
std::vector<std::string> names_of(const Option& option);  // "-c", "--count"
std::string spellings(const Option& option);              // "-c, --count N"
std::string help_of(const Option& option, const Command& command);

}  // namespace biopsy
