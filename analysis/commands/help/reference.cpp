#include <fmt/core.h>

#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/help/help.h"

namespace biopsy {
namespace {

constexpr std::string_view kJsonKeys =
#include "json_keys.md.inc"
    ;

constexpr std::string_view kOpening = R"(# Reference

Every command, option and JSON key. `biopsy reference` prints this page.

The commands are the same in the shell, gdb and LLDB. The exit code is 0 when a command is done, 1
when it failed or was cancelled, 2 for wrong usage, and 3 when a `--fail-on` condition was found.
)";

std::string_view keys_of(std::string_view command) {
  const std::string heading = fmt::format("## {}\n", command);
  const size_t start = kJsonKeys.find(heading);
  if (start == std::string_view::npos) return {};
  const std::string_view rest = kJsonKeys.substr(start + heading.size());
  return trim(rest.substr(0, rest.find("\n## ")));
}

std::string section(std::string_view name, std::string_view help) {
  std::string text = fmt::format("\n## {}\n\n```text\n{}\n```\n", name, trim(help));
  if (!keys_of(name).empty()) text += fmt::format("\n**JSON**\n\n{}\n", keys_of(name));
  return text;
}

std::string option_lines(const Option& option, std::string_view help) {
  return fmt::format("  {:<24}  {}\n", spellings(option), help);
}

}  // namespace

std::string reference_page() {
  std::string shared = "Options:\n";
  for (const Option& option : options::kUniversal) {
    if (option.name != options::kFormat.name) shared += option_lines(option, option.help);
  }
  std::string page = std::string(kOpening) + section("Every command", shared);
  for (const Command& command : command_table()) {
    std::string help =
        fmt::format("{}\n\n{}\n\nOptions:\n", usage_of(command), trim(command.details));
    for (const Option& option : command.options) help += option_lines(option, option.help);
    help += option_lines(options::kFormat, help_of(options::kFormat, command));
    page += section(command.name, help);
  }
  for (const ShellWord& word : kShellWords) {
    page += section(word.name, fmt::format("{}\n\n{}\n\nIn the shell only.", usage_of(word),
                                           trim(word.details)));
  }
  return page;
}

}  // namespace biopsy
