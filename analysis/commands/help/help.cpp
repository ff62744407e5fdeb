#include "commands/help/help.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/cli/arguments.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"

namespace biopsy {
namespace {

using Entries = std::vector<std::pair<std::string, std::string>>;

std::string two_columns(const Entries& entries) {
  size_t width = 0;
  for (const auto& entry : entries) width = std::max(width, entry.first.size());
  std::string text;
  for (const auto& [left, right] : entries)
    text += fmt::format("  {:{}}  {}\n", left, width, right);
  return text;
}

std::string synopsis(const auto& entry) {
  return std::string(trim(fmt::format("{} {}", entry.name, entry.operands)));
}

std::string list_shell_words() {
  Entries entries;
  for (const ShellWord& word : kShellWords) entries.emplace_back(synopsis(word), word.summary);
  return "\nIn the shell only:\n" + two_columns(entries);
}

}  // namespace

bool asks_for_help(std::string_view word) {
  return word == "help" || word == "--help" || word == "-h";
}

std::string usage_of(const Command& command) {
  return fmt::format("biopsy {} [OPTIONS]{}", synopsis(command),
                     command.takes_program ? " [-- PROGRAM [ARGS]]" : "");
}

std::string usage_of(const ShellWord& word) {
  return "biopsy " + synopsis(word);
}

std::vector<std::string> names_of(const Option& option) {
  std::vector<std::string> names{fmt::format("--{}", option.name)};
  for (const std::string_view alias : split(option.aliases, ',')) {
    names.emplace(alias.starts_with("--") ? names.end() : names.begin(), alias);
  }
  return names;
}

std::string spellings(const Option& option) {
  const std::vector<std::string> names = names_of(option);
  if (!option.implied_value.empty()) return fmt::format("{}[={}]", names[0], option.value_name);
  return std::string(trim(fmt::format("{} {}", join(names, ", "), option.value_name)));
}

std::string help_of(const Option& option, const Command& command) {
  const std::string help(option.help);
  return option.name == options::kFormat.name ? help + " " + format_names(command) : help;
}

std::string list_commands(std::string_view group) {
  Entries entries;
  for (const Command& command : command_table()) {
    if (group.empty() || split(command.name, ' ').front() == group) {
      entries.emplace_back(synopsis(command), command.summary);
    }
  }
  return fmt::format(
      "biopsy inspects a running Ruby or Crystal process that nobody prepared for it.\n\n"
      "Usage: biopsy COMMAND [OPTIONS]\n\n{}{}\nFor one command's options: biopsy help COMMAND\n",
      two_columns(entries), group.empty() ? list_shell_words() : "");
}

std::string describe_command(const Command& command) {
  Entries entries;
  for (const Option& option : options_of(command)) {
    entries.emplace_back(spellings(option), help_of(option, command));
  }
  return fmt::format("Usage: {}\n\n{}\n\nOptions:\n{}", usage_of(command), trim(command.details),
                     two_columns(entries));
}

std::string describe_word(const ShellWord& word) {
  return fmt::format("Usage: {}\n\n{}\n", usage_of(word), trim(word.details));
}

}  // namespace biopsy
