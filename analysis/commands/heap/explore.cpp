#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/heap/kept_heap_report.h"

namespace biopsy {
namespace {

using Words = std::vector<std::string>;
using Stream = FrontEnd::Stream;

constexpr std::string_view kGroup = "heap ";

bool is_offered(const Command& command) {
  return command.name.starts_with(kGroup) && command.name != "heap explore";
}

std::string list_of_commands() {
  std::string text;
  const auto add = [&](std::string_view words, std::string_view meaning) {
    text += fmt::format("  {:<14}{}\n", words, meaning);
  };
  for (const Command& command : command_table()) {
    if (is_offered(command)) add(command.name.substr(kGroup.size()), command.summary);
  }
  add("ADDRESS", "short for path ADDRESS");
  add("help COMMAND", "show a command's options; leave out its SOURCE here");
  add("quit", "leave; so does Ctrl-D");
  return text;
}

// The words of the table's command that a line stands for.
Words in_full(Words words) {
  const bool is_address = parse_address(words[0]).has_value() && std::isdigit(words[0][0]) != 0;
  if (is_address) words.insert(words.begin(), "path");
  const std::string name = std::string(kGroup) + words[0];
  if (std::none_of(command_table().begin(), command_table().end(),
                   [&](const Command& each) { return each.name == name && is_offered(each); })) {
    throw UsageError(fmt::format("there is no command \"{}\" here.", words[0]),
                     "Type help for the commands.");
  }
  words.insert(words.begin(), "heap");
  return words;
}

// Returns whether to go on.
bool answer(Invocation& invocation, const std::string& line) {
  if (trim(line).starts_with('#')) return true;
  Words words = split_words(line);
  const auto take = [&](std::string_view word) {
    const bool found = !words.empty() && words[0] == word;
    if (found) words.erase(words.begin());
    return found;
  };
  if (words.empty()) return true;
  if (take("quit") || take("exit")) return false;
  take("biopsy");
  const bool wants_help = take("help") || take("?");
  take("heap");
  if (words.empty()) {
    invocation.front_end().print(Stream::kResult, list_of_commands());
    return true;
  }
  words = in_full(std::move(words));
  if (wants_help) words.emplace_back("--help");
  // Before the line's own options, so that its --format wins.
  if (const auto format = invocation.arguments().text(options::kFormat)) {
    words.insert(words.begin() + 2, {"--format", *format});
  } else if (invocation.arguments().has(options::kJson)) {
    words.insert(words.begin() + 2, {"--format", "json"});
  }
  if (invocation.arguments().has(options::kQuiet)) words.insert(words.begin() + 2, "--quiet");
  invocation.session().run_unexpanded(invocation.front_end(), words);
  return true;
}

std::unique_ptr<Report> load_for_debugger(Invocation& invocation,
                                          const std::optional<std::string>& source) {
  const std::optional<uint64_t> pid = invocation.arguments().number(options::kPid);
  const std::optional<ProcessStop> stop =
      pid ? invocation.front_end().process_stop() : std::nullopt;
  if (pid && !(stop && *pid == static_cast<uint64_t>(stop->pid))) {
    throw UsageError("a debugger keeps the heap of its own process only.",
                     "Attach to that process, or save its heap with `heap dump FILE -p PID`.");
  }
  const LoadedHeap loaded = load_source(invocation, source, HeapColumns::all(), Strings::kPrefixes);
  std::string source_words = loaded.path.empty() ? "" : " --last";
  for (const Option& option : {options::kCore, options::kExecutable, options::kSysroot}) {
    if (const auto file = invocation.arguments().text(option)) {
      source_words += fmt::format(" --{} {}", option.name, *file);
    }
  }
  return std::make_unique<KeptHeapReport>(loaded.name, loaded.heap->graph().object_count(),
                                          std::move(source_words));
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::optional<std::string> source = source_operand(invocation);
  if (source == "-") {
    throw UsageError("standard input holds the commands, so it cannot hold the dump.",
                     "Name a file, or a pipe such as <(ssh HOST cat heap.json).");
  }
  FrontEnd& front_end = invocation.front_end();
  if (front_end.is_debugger()) return load_for_debugger(invocation, source);
  if (invocation.arguments().has(options::kOutput)) {
    throw UsageError("heap explore has no one result to write.",
                     "Give --output to a command at its prompt.");
  }

  const LoadedHeap loaded =
      load_source(invocation, source, HeapColumns::all(), Strings::kSearchable);
  invocation.tell(describe_loaded(loaded.name, loaded.heap->graph().object_count()) +
                  " Type an address, a command, or help.");
  invocation.workspace().explore(loaded);
  for (bool goes_on = true; goes_on;) {
    const std::optional<std::string> line = front_end.read_line("heap> ");
    if (!line) break;
    report_failures(front_end, [&] {
      goes_on = answer(invocation, *line);
      return ExitCode::kDone;
    });
  }
  invocation.workspace().explore(std::nullopt);
  return nullptr;
}

}  // namespace

Command heap_explore_command() {
  return {.name = "heap explore",
          .operands = "[SOURCE]",
          .most_operands = 1,
          .summary = "load a heap once, then ask repeatedly",
          .details = R"(
Reads heap commands from a prompt or a pipe, and runs them on one loaded heap.
Leave out "heap" and the SOURCE; an address alone means "path ADDRESS". Ctrl-C
cancels a command, and Ctrl-D leaves. A debugger keeps heaps between its own
commands, so there this only loads one.

  biopsy heap explore heap.json)",
          .options = heap_source_options(),
          .instead_of_children = "Pick one with `heap summary --children`, and name it with -p.",
          .run = run};
}

}  // namespace biopsy
