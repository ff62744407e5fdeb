#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "commands/cli/arguments.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "commands/help/help.h"
#include "commands/help/shell_words.h"

namespace biopsy {
namespace {

// Both scripts match the words before the cursor, each with a blank after it, twice: exactly, for
// the words that may come next, and by their start, for the command's options.
constexpr std::string_view kBash = R"sh(# bash completion for biopsy

_biopsy() {{
  local IFS=$' \t\n' typed='' next='' flags='' files='' pids='' others='' format='' formats='' word
  local current=${{COMP_WORDS[COMP_CWORD]}} option=${{COMP_WORDS[COMP_CWORD-1]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do typed+="$word "; done
  [[ $current == = ]] && current=''
  [[ $option == = ]] && option=${{COMP_WORDS[COMP_CWORD-2]}}
  COMPREPLY=()
  case ${{typed#help }} in
{}  esac
  case $typed in
    *' -- ') mapfile -t COMPREPLY < <(compgen -c -- "$current"); return ;;
    *' -- '*) return ;;
{}  esac
  if [[ " $files " == *" $option "* ]]; then
    return
  elif [[ " $format $pids $others " == *" $option "* ]]; then
    compopt +o default
    [[ $option == "$format" ]] && next=$formats
    [[ " $pids " == *" $option "* ]] && next=$(cd /proc && compgen -G '[0-9]*')
  elif [[ $current == -* ]]; then
    next="$flags $files $pids $format $others"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$next" -- "$current")
}}

complete -o default -F _biopsy biopsy
)sh";

constexpr std::string_view kZsh = R"sh(#compdef biopsy

_biopsy() {{
  local typed='' word length=0 failed=1
  local -a next specs
  for word in "${{(@)words[2,CURRENT-1]}}"; do typed+="$word "; done
  case ${{typed#help }} in
{}  esac
  case $typed in
    *' -- '*)
      length=$words[(i)--]
      shift $length words
      (( CURRENT -= length ))
      _normal
      return ;;
    'gdb '*|'lldb '*) specs=('*:file:_files') ;;
{}  esac
  (( $#next )) && _describe command next && failed=0
  if (( $#specs )); then
    shift $length words
    (( CURRENT -= length ))
    _arguments : $specs && failed=0
  fi
  return failed
}}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _biopsy "$@"; else compdef _biopsy biopsy; fi
)sh";

std::string shell_quoted(std::string_view text) {
  std::string result = "'";
  for (const char each : text) result += each == '\'' ? "'\\''" : std::string(1, each);
  return result + "'";
}

// For the words typed so far, each word that may follow, with its summary.
using Followers = std::map<std::string, std::map<std::string_view, std::string_view>>;

Followers followers() {
  Followers all{{"", {{"help", "list the commands, or describe one"}}}};
  for (const Command& command : command_table()) {
    std::string typed;
    for (const std::string_view word : split(command.name, ' ')) {
      std::string_view& summary = all[typed][word];
      typed += std::string(word) + " ";
      if (trim(typed) == command.name) summary = command.summary;
    }
  }
  for (const ShellWord& word : kShellWords) {
    all[""][word.name] = word.summary;
    for (const auto choice : split(word.choices, ' ')) all[std::string(word.name) + " "][choice];
  }
  return all;
}

// The longest name goes first, so that "fibers" does not take "fibers select".
std::string command_cases(std::string (*settings)(const Command&)) {
  std::map<std::string_view, const Command*> sorted;
  for (const Command& command : command_table()) sorted[command.name] = &command;
  std::string cases;
  for (const auto& [name, command] : sorted) {
    cases.insert(0, fmt::format("    '{} '*)\n{}      ;;\n", name, settings(*command)));
  }
  return cases;
}

enum class Value { kNone, kFile, kPid, kFormat, kOther };

Value value_of(const Option& option) {
  if (option.kind == Option::Kind::kFlag || !option.implied_value.empty()) return Value::kNone;
  if (option.name == options::kFormat.name) return Value::kFormat;
  if (option.value_name == options::kPid.value_name) return Value::kPid;
  for (const std::string_view path : {"FILE", "PATH", "DIR", "FOLDER"}) {
    if (option.value_name.starts_with(path)) return Value::kFile;
  }
  return Value::kOther;
}

std::string format_words(const Command& command) {
  std::string words = format_names(command);
  std::erase(words, ',');
  return words;
}

std::string bash_settings(const Command& command) {
  std::map<Value, std::vector<std::string>> names;
  for (const Option& option : options_of(command)) {
    for (const std::string& name : names_of(option)) names[value_of(option)].push_back(name);
  }
  const auto list = [&](Value value) { return join(names[value], " "); };
  return fmt::format(
      "      flags='{}' files='{}' pids='{}'\n      others='{}'\n      format={} formats='{}'\n",
      list(Value::kNone), list(Value::kFile), list(Value::kPid), list(Value::kOther),
      list(Value::kFormat), format_words(command));
}

std::string zsh_spec(const std::string& name, const Option& option, const Command& command) {
  const auto escaped = [](std::string_view text) {
    std::string result;
    for (const char each : text) {
      if (std::string_view("[]:\\").find(each) != std::string_view::npos) result += '\\';
      result += each;
    }
    return result;
  };
  const Value value = value_of(option);
  const std::string help = escaped(help_of(option, command));
  if (value == Value::kNone) return fmt::format("{}[{}]", name, help);
  const std::string action = value == Value::kFile     ? "_files"
                             : value == Value::kPid    ? "_pids"
                             : value == Value::kFormat ? "(" + format_words(command) + ")"
                                                       : " ";
  return fmt::format("*{}[{}]:{}:{}", name, help, escaped(option.value_name), action);
}

std::string zsh_settings(const Command& command) {
  std::string text =
      fmt::format("      length={}\n      specs=(\n", split(command.name, ' ').size());
  for (const Option& option : options_of(command)) {
    for (const std::string& name : names_of(option)) {
      text += fmt::format("        {}\n", shell_quoted(zsh_spec(name, option, command)));
    }
  }
  return text + (command.most_operands > 0 ? "        '*:file:_files'\n" : "") + "      )\n";
}

}  // namespace

std::string bash_completion() {
  std::string cases;
  for (const auto& [typed, words] : followers()) {
    std::vector<std::string> names;
    for (const auto& word : words) names.emplace_back(word.first);
    cases += fmt::format("    '{}') next='{}' ;;\n", typed, join(names, " "));
  }
  return fmt::format(kBash, cases, command_cases(bash_settings));
}

std::string zsh_completion() {
  std::string cases;
  for (const auto& [typed, words] : followers()) {
    cases += fmt::format("    '{}') next=(\n", typed);
    for (const auto& [word, summary] : words) {
      const std::string entry = fmt::format("{}{}{}", word, summary.empty() ? "" : ":", summary);
      cases += fmt::format("      {}\n", shell_quoted(entry));
    }
    cases += "    ) ;;\n";
  }
  return fmt::format(kZsh, cases, command_cases(zsh_settings));
}

}  // namespace biopsy
