#include <doctest/doctest.h>

#include "base/text.h"
#include "commands/cli/arguments.h"
#include "support/environment.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

TEST_CASE("every front end has every command of the table, with the same help") {
  Words lines;
  Words expected;
  for (const Command& command : command_table()) {
    Words words = split_words(command.name);
    CHECK_CONTAINS(biopsy({"help"}).out, std::string(command.name));
    words.emplace_back("--help");
    // The debuggers have a `watch` of their own.
    lines.push_back((command.name == "watch" ? "biopsy " : "") + join(words, " "));
    expected.push_back(biopsy(words).out);
    for (const Option& option : options_of(command)) {
      CHECK_CONTAINS(expected.back(), "--" + std::string(option.name));
    }
  }
  for (const Front debugger : kDebuggers) {
    const std::vector<Outcome> outcomes = run_in_debugger(debugger, 0, lines);
    for (size_t i = 0; i < lines.size(); ++i) CHECK(outcomes[i].out == expected[i]);
  }
}

TEST_CASE("docs/reference.md is what the executable prints, with the keys of every command") {
  const std::string page = biopsy({"reference"}).out;
  CHECK_MESSAGE((page == read_file(source_path("docs/reference.md"))),
                "run: build/biopsy reference > docs/reference.md");
  for (const Command& command : command_table()) {
    INFO(command.name);
    const size_t start = page.find("\n## " + std::string(command.name) + "\n");
    REQUIRE(start != std::string::npos);
    const std::string section = page.substr(start, page.find("\n## ", start + 1) - start);
    CHECK_CONTAINS(section, "**JSON**");
    for (const Option& option : command.options) {
      CHECK_CONTAINS(section, "--" + std::string(option.name));
    }
  }
}

TEST_CASE("wrong usage exits with 2 and says what was wrong") {
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "Usage:"},
      {{"heap"}, "heap summary"},
      {{"hep\x1b[2J"}, "no command \"hep\\x1b[2J\""},
      {{"heap", "dump"}, "it needs FILE"},
      {{"heap", "dump", "a", "b"}, "\"b\" is one word too many"},
      {{"heap", "dump", "a"}, "-p PID"},
      {{"heap", "dump", "a", "4211"}, "named with -p"},
      {{"heap", "summary", "a.json", "-o", "a.json", "--force"}, "would destroy"},
      {{"heap", "summary", "a.json", "-o", "-", "--json"}, "not a file to write"},
      {{"heap", "dump", "a", "-p"}, "--pid"},
      {{"heap", "dump", "a", "-p", "puma"}, "a whole number"},
      {{"heap", "dump", "a", "-p", "0"}, "not a process id"},
      {{"heap", "dump", "a", "--frce"}, "no option --frce"},
      {{"heap", "dump", "a", "--timeout", "soon"}, "a time such as"},
      {{"heap", "summary", "a", "--format", "yaml"}, "text, markdown, json"},
      {{"heap", "summary", "a", "--format", "text", "--json"}, "disagree"},
      {{"heap", "summary", "a", "-o", "out.xyz"}, "--format"},
  };
  for (const auto& each : cases) {
    const Outcome outcome = biopsy(each.first);
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.out.empty());
    CHECK_CONTAINS(outcome.err, each.second);
  }
}

TEST_CASE("the extension of --output picks the format, and the file replaces the printout") {
  const Scratch scratch;
  const std::string dump =
      scratch.write("dump", R"({"type":"ROOT", "root":"vm", "references":["0x10"]})"
                            "\n"
                            R"({"address":"0x10", "type":"STRING", "memsize":40})"
                            "\n");
  const Outcome outcome =
      biopsy({"heap", "summary", "-o", scratch.path("a.json"), "-o", scratch.path("a.md"), dump});
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.out.empty());
  CHECK(Json::parse(read_file(scratch.path("a.json")))["reachable"]["bytes"].integer() == 40);
  CHECK(read_file(scratch.path("a.md")) ==
        biopsy({"heap", "summary", dump, "--format", "markdown"}).out);
}

TEST_CASE("a debugger's line is split as a shell would") {
  CHECK(split_words(R"(  a "b c" 'd\e' f\ g "" h"i"j )") ==
        Words{"a", "b c", "d\\e", "f g", "", "hij"});
  CHECK_THROWS_WITH(split_words("a 'b"), "a ' is not closed.");
}

TEST_CASE("each file that is written is named on standard error, unless --quiet") {
  const Scratch scratch;
  const std::string stacks = scratch.write("stacks", "main;work 3\n");
  const std::string json = scratch.path("a.json");
  const std::string folded = scratch.path("a.folded");
  Words words{"profile", "report", stacks, "-o", json, "-o", folded, "--force"};
  const Outcome outcome = biopsy(words);
  const auto line = [](const std::string& path, const std::string& format) {
    return "Wrote " + path + " (" + format + ", " + std::to_string(read_file(path).size()) +
           " B).\n";
  };
  CHECK(outcome.err == line(json, "json") + line(folded, "folded"));
  words.emplace_back("-q");
  CHECK(biopsy(words).err == "");
}

}  // namespace
}  // namespace biopsy::test
