#include "commands/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "commands/cli/shared_options.h"

namespace biopsy {
namespace {

// What the value should have been, or nothing if it is fine.
const char* complaint_about(Option::Kind kind, const std::string& value) {
  using Kind = Option::Kind;
  if (kind == Kind::kNumber && !parse_unsigned(value)) return "a whole number";
  if (kind == Kind::kBytes && !parse_bytes(value)) return "a size such as 4096, 10k or 2M";
  if (kind == Kind::kDuration && !parse_duration(value)) return "a time such as 10, 500ms or 2m";
  if (kind == Kind::kAddress && !parse_address(value)) return "an address such as 0x7f3a10";
  return nullptr;
}

[[noreturn]] void reject(const Command& command, const std::string& reason) {
  throw UsageError(fmt::format("{}: {}.", command.name, reason),
                   fmt::format("See: biopsy help {}", command.name));
}

[[noreturn]] void reject_unknown(const Command& command, const std::string& word) {
  if (command.instead_of_children.empty() || word != fmt::format("--{}", options::kChildren.name)) {
    reject(command, "there is no option " + word);
  }
  throw UsageError(fmt::format("{} is about one process, so it takes no {}.", command.name, word),
                   std::string(command.instead_of_children));
}

CLI::Option* declare(CLI::App& parser, const Option& option) {
  const std::string names =
      fmt::format("--{}{}{}", option.name, option.aliases.empty() ? "" : ",", option.aliases);
  if (!option.implied_value.empty()) {
    return parser.add_flag(fmt::format("--{}{{{}}}", option.name, option.implied_value));
  }
  if (option.kind == Option::Kind::kFlag) return parser.add_flag(names)->disable_flag_override();
  return parser.add_option(names)->type_name(std::string(option.value_name))->take_all();
}

}  // namespace

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> all = command.options;
  all.insert(all.end(), std::begin(options::kUniversal), std::end(options::kUniversal));
  return all;
}

Arguments::Arguments(const Command& command, std::vector<std::string> words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  if (command.takes_program && dashes != words.end()) {
    program_.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
    if (program_.empty()) reject(command, "it needs a program after --");
  }
  CLI::App parser;
  parser.set_help_flag();
  std::vector<std::pair<Option, CLI::Option*>> declared;
  for (const Option& option : options_of(command)) {
    declared.emplace_back(option, declare(parser, option));
  }
  parser.add_option("operands", operands_);
  try {
    std::reverse(words.begin(), words.end());
    parser.parse(words);
  } catch (const CLI::ExtrasError&) {
    reject_unknown(command, parser.remaining().front());
  } catch (const CLI::Error& error) {
    reject(command, error.what());
  }

  for (const auto& [option, parsed] : declared) {
    for (const std::string& value : parsed->results()) {
      if (const char* wanted = complaint_about(option.kind, value)) {
        reject(command, fmt::format("--{} takes {}, not \"{}\"", option.name, wanted, value));
      }
      values_[option.name].push_back(value);
    }
  }
  if (has(options::kHelp)) return;
  if (operands_.size() < command.least_operands) {
    reject(command, fmt::format("it needs {}", command.operands));
  }
  if (operands_.size() > command.most_operands) {
    const std::string& extra = operands_[command.most_operands];
    const char* hint = parse_unsigned(extra)   ? "; a process is named with -p"
                       : command.takes_program ? "; a program to start goes after --"
                                               : "";
    reject(command, fmt::format("\"{}\" is one word too many{}", extra, hint));
  }
}

std::vector<std::string> Arguments::all(const Option& option) const {
  return has(option) ? values_.at(option.name) : std::vector<std::string>();
}

std::optional<std::string> Arguments::text(const Option& option) const {
  if (!has(option)) return std::nullopt;
  return values_.at(option.name).back();
}

std::optional<uint64_t> Arguments::number(const Option& option) const {
  return parse_unsigned(text(option).value_or(""));
}

std::optional<uint64_t> Arguments::bytes(const Option& option) const {
  return parse_bytes(text(option).value_or(""));
}

std::optional<Duration> Arguments::duration(const Option& option) const {
  return parse_duration(text(option).value_or(""));
}

std::optional<Address> Arguments::address(const Option& option) const {
  return parse_address(text(option).value_or(""));
}

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c == '\\' && quote != '\'' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) throw UsageError(fmt::format("a {} is not closed.", quote));
  return words;
}

}  // namespace biopsy
