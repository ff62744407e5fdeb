#include "support/front_ends.h"
#include "support/terminal.h"
#include "watched.h"

namespace biopsy::test {
namespace {

TEST_CASE("wrong options are refused before a process is touched") {
  const std::pair<Words, std::string> cases[] = {
      {{"--rate", "0"}, "--rate takes 1 to"},
      {{"--rate", "4294967297"}, "--rate takes 1 to"},
      {{"--mode", "gpu"}, "cpu or wall"},
      {{"--mode", "cpu", "--parked"}, "takes no CPU"},
      {{"--exact", "--mode", "cpu"}, "wall clock"},
      {{"--exact", "--rate", "10"}, "no use for --rate"},
      {{"--exact", "--top"}, "no use for --top"},
      {{"--exact", "--timeout", "5"}, "--timeout would run out"},
      {{"--calls", "3", "--exact"}, "with --exact and --focus"},
      {{"--calls", "3", "--focus", "a"}, "with --exact and --focus"},
      {{"--calls", "0", "--exact", "--focus", "a"}, "1 or more"},
      {{"--calls", "3", "--exact", "--focus", "a", "--children"}, "in one process"},
      {{"--", "ruby"}, "cannot go with -p"}};
  for (const auto& [words, message] : cases) {
    const Outcome outcome = biopsy(Words{"profile", "-p", "2147483647"} + words);
    CHECK(outcome.exit_code == 2);
    CHECK_CONTAINS(outcome.err, message);
  }
}

TEST_CASE("--top redraws a terminal until Ctrl-C, and then gives the report") {
  Process target(phases("first"));
  target.wait_for("ready");
  Terminal shell({build_path("biopsy"), "profile", "--top", "-p", target.pid_text()});
  for (int screen = 0; screen < 2; ++screen) {
    shell.expect("\x1b[H");
    shell.expect("first_phase");
  }
  shell.type("\x03");
  shell.expect("\x1b[H\x1b[?7l\x1b[J");
  shell.expect("package");
  shell.expect("first_phase");
}

TEST_CASE("--top leaves standard output to the report, and a pipe free of escapes") {
  Process target(phases("first"));
  target.wait_for("ready");
  const Outcome outcome = biopsy(
      {"profile", "--top", "-d", "1.5", "--json", "--mode", "wall", "-p", target.pid_text()});
  CHECK(has_function(Json::parse(outcome.out), "work"));
  CHECK_FALSE(contains(outcome.err, "\x1b"));
}

TEST_CASE("a debugger profiles its process and that one's children") {
  Process target(phases("first"));
  target.wait_for("ready");
  target.send("fork second\n");
  const std::string child = target.wait_for("child ");
  for (const Front front : kDebuggers) {
    CAPTURE(name_of(front));
    const Outcome outcome = run_in(
        front, target.pid(), "biopsy profile -d 1.2 --mode wall --top --children --by process");
    CHECK(outcome.exit_code == 0);
    CHECK_CONTAINS(outcome.out, target.pid_text() + " ruby");
    CHECK_CONTAINS(outcome.out, child + " ruby");
  }
}

}  // namespace
}  // namespace biopsy::test
