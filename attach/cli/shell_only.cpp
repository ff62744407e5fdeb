#include "attach/cli/shell_only.h"

#include <fmt/core.h>

#include <algorithm>

#include "attach/cli/carried_files.h"
#include "attach/cli/own_folder.h"
#include "attach/cli/plugins.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/help/help.h"
#include "commands/help/shell_words.h"

namespace biopsy {
namespace {

using Words = std::vector<std::string>;

std::string init_lines(const Words& operands) {
  std::string text;
  for (const Plugin& plugin : plugins()) {
    if (operands == Words{plugin.word}) return plugin.load_line(own_folder()) + "\n";
  }
  for (const Plugin& plugin : plugins()) {
    text += fmt::format("# in ~/.{}init\n{}\n", plugin.word, plugin.load_line(own_folder()));
  }
  return text;
}

std::string answer(const ShellWord& word, const Words& operands) {
  for (const Plugin& plugin : plugins()) {
    if (word.name == plugin.word) plugin.start(operands);
  }
  if (operands.size() == 1 && asks_for_help(operands[0])) return describe_word(word);
  const auto choices = split(word.choices, ' ');
  const bool fits = operands.empty()
                        ? choices.empty() || word.operands.starts_with('[')
                        : operands.size() == 1 && std::ranges::count(choices, operands[0]) == 1;
  if (!fits) {
    throw UsageError(fmt::format("the usage is: {}", usage_of(word)),
                     fmt::format("See: biopsy help {}", word.name));
  }
  if (word.name == "init") return init_lines(operands);
  if (word.name == "licences") return licences();
  if (word.name == "manual") return manual_page();
  if (word.name == "reference") return reference_page();
  return operands[0] == "bash" ? bash_completion() : zsh_completion();
}

}  // namespace

std::optional<ExitCode> run_shell_word(FrontEnd& shell, const Words& words) {
  if (words.empty()) return std::nullopt;
  const bool wants_help = words.size() == 2 && asks_for_help(words[0]);
  for (const ShellWord& word : kShellWords) {
    if (word.name != words[wants_help ? 1 : 0]) continue;
    return report_failures(shell, [&] {
      shell.print(FrontEnd::Stream::kResult, wants_help
                                                 ? describe_word(word)
                                                 : answer(word, {words.begin() + 1, words.end()}));
      return ExitCode::kDone;
    });
  }
  return std::nullopt;
}

}  // namespace biopsy
