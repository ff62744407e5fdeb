#include "commands/cli/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/cli/console.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "commands/help/help.h"

namespace biopsy {
namespace {

using Stream = FrontEnd::Stream;
using Words = std::vector<std::string>;

// Takes the name of the longest matching command off the front of `words`.
const Command* take_command(Words& words) {
  const Command* found = nullptr;
  size_t length = 0;
  for (const Command& command : command_table()) {
    const auto name = split(command.name, ' ');
    if (name.size() > length && name.size() <= words.size() &&
        std::equal(name.begin(), name.end(), words.begin())) {
      found = &command;
      length = name.size();
    }
  }
  words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(length));
  return found;
}

bool is_group(std::string_view word) {
  return std::any_of(command_table().begin(), command_table().end(),
                     [&](const Command& each) { return split(each.name, ' ').front() == word; });
}

// Answers words that name no command: nothing at all, a group such as "heap", or a mistake.
ExitCode list_choices(FrontEnd& front_end, const Words& words, bool wants_help) {
  const std::string group = words.empty() ? "" : words[0];
  if (!words.empty() && !is_group(group)) {
    throw UsageError(fmt::format("there is no command \"{}\".", group), "See: biopsy help");
  }
  if (words.size() > 1 && !asks_for_help(words[1])) {
    throw UsageError(fmt::format("there is no command \"{} {}\".", group, words[1]),
                     "See: biopsy help " + group);
  }
  wants_help = wants_help || words.size() > 1;
  front_end.print(wants_help ? Stream::kResult : Stream::kMessage, list_commands(group));
  return wants_help ? ExitCode::kDone : ExitCode::kWrongUsage;
}

Words expand_home(Words words) {
  const char* home = std::getenv("HOME");
  for (std::string& word : words) {
    if (home != nullptr && word.starts_with("~/")) word.replace(0, 1, home);
  }
  return words;
}

void print_failure(FrontEnd& front_end, std::string_view what, std::string_view next_step) {
  std::string text = fmt::format("biopsy: {}\n", printable(what));
  if (!next_step.empty()) text += printable(next_step) + "\n";
  front_end.print(Stream::kMessage, text);
}

}  // namespace

ExitCode report_failures(FrontEnd& front_end, const std::function<ExitCode()>& work) noexcept {
  try {
    return work();
  } catch (const UsageError& error) {
    print_failure(front_end, error.what(), error.next_step());
    return ExitCode::kWrongUsage;
  } catch (const Error& error) {
    print_failure(front_end, error.what(), error.next_step());
  } catch (const Cancelled&) {
    print_failure(front_end, "cancelled.", "");
  } catch (const OverBudget& refusal) {
    print_failure(front_end, refusal.error().what(), refusal.error().next_step());
  } catch (const std::bad_alloc&) {
    print_failure(front_end, "out of memory.", "Save a dump, and read it on a larger machine.");
  } catch (const std::exception& error) {
    print_failure(front_end, fmt::format("internal error: {}.", error.what()),
                  "This is a bug in biopsy; please report it.");
  }
  return ExitCode::kFailed;
}

ExitCode Session::run(FrontEnd& front_end, const Words& words) noexcept {
  return report_failures(front_end, [&] { return dispatch(front_end, words); });
}

ExitCode Session::run_line(FrontEnd& front_end, std::string_view line) noexcept {
  return report_failures(front_end,
                         [&] { return dispatch(front_end, expand_home(split_words(line))); });
}

ExitCode Session::run_unexpanded(FrontEnd& front_end, const Words& words) noexcept {
  return report_failures(front_end, [&] { return dispatch(front_end, expand_home(words)); });
}

ExitCode Session::dispatch(FrontEnd& front_end, Words words) {
  if (words == Words{"--version"}) {
    front_end.print(Stream::kResult, "biopsy " BIOPSY_VERSION "\n");
    return ExitCode::kDone;
  }
  const bool wants_help = !words.empty() && asks_for_help(words[0]);
  if (wants_help) words.erase(words.begin());
  const Command* command = take_command(words);
  if (command == nullptr) return list_choices(front_end, words, wants_help);

  const Arguments arguments(*command, wants_help ? Words{"--help"} : words);
  if (arguments.has(options::kHelp)) {
    front_end.print(Stream::kResult, describe_command(*command));
    return ExitCode::kDone;
  }
  // A command that another runs draws on that one's budget, which its threads may be using.
  const bool is_nested = &Budget::current() != &Budget::unlimited();
  const bool is_exempt = command->is_exempt != nullptr && command->is_exempt(arguments);
  const auto budget =
      is_nested || is_exempt ? nullptr : front_end.open_budget(safeguards_of(arguments));
  const Budget::Scope within(budget ? *budget : Budget::current());
  Console console(front_end, arguments.has(options::kQuiet), arguments.duration(options::kTimeout));
  Invocation invocation(arguments, *this, front_end, console);
  Outputs outputs(*command, invocation);
  invocation.set_formats(outputs.formats());
  const std::unique_ptr<Report> report = command->run(invocation);
  console.erase_progress();
  invocation.tell_of_pauses();
  if (!report) return ExitCode::kDone;
  report->set_pause(invocation.pause());
  outputs.deliver(*report, invocation);
  return report->found_failure() ? ExitCode::kConditionFound : ExitCode::kDone;
}

std::vector<CommandGroup> command_groups() {
  std::vector<CommandGroup> groups;
  for (const Command& command : command_table()) {
    const std::string word(split(command.name, ' ').front());
    if (!groups.empty() && groups.back().word == word) continue;
    const bool stands_alone = word == command.name;
    groups.push_back({word, stands_alone ? fmt::format("biopsy: {}\n\n{}", command.summary,
                                                       describe_command(command))
                                         : list_commands(word)});
  }
  return groups;
}

}  // namespace biopsy
