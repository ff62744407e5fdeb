#include <doctest/doctest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

void check_refusal(const Outcome& outcome, const std::string& cause) {
  CHECK(outcome.exit_code == 1);
  CHECK(outcome.out.empty());
  CHECK(outcome.err.starts_with("biopsy: "));
  CHECK(std::count(outcome.err.begin(), outcome.err.end(), '\n') == 2);  // the cause, the next step
  CHECK_CONTAINS(outcome.err, cause);
}

TEST_CASE("a process that is missing or foreign is named as such, and no file is left") {
  const Scratch scratch;
  Process other({"sh", "-c", "echo ready; read line; echo alive"});
  other.wait_for("ready");
  for (const Words& command : {Words{"heap", "dump", scratch.path("heap")}, Words{"fibers"}}) {
    Words words = command;
    words.insert(words.end(), {"-p", "2147483647"});
    check_refusal(biopsy(words), "no such process");
    words.back() = other.pid_text();
    check_refusal(biopsy(words), "neither Ruby nor Crystal");
  }
  CHECK(scratch.names().empty());
  CHECK(other.finish("\n").out == "alive\n");
}

TEST_CASE("another user's process is refused") {
  if (getuid() != 0) return skip("only root can act as two users");
  RubyHolder holder("asleep");
  const Scratch scratch;
  chmod(scratch.path().c_str(), 0777);
  REQUIRE(run({"cp", build_path("biopsy"), scratch.path()}).exit_code == 0);
  check_refusal(
      run({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", scratch.path("biopsy"),
           "heap", "dump", scratch.path("heap"), "-p", holder.pid_text()}),
      "another owner (uid 0");
  holder.check_undisturbed();
}

TEST_CASE("a path that cannot be written, or is taken, costs nothing") {
  RubyHolder holder("asleep");
  const Scratch scratch;
  const auto dump = [&](const std::string& path, const std::string& flag = "--quiet") {
    return biopsy({"heap", "dump", path, flag, "-p", holder.pid_text()});
  };
  check_refusal(dump(scratch.path("missing/heap.json")), "no such file or directory");
  check_refusal(dump(scratch.path(), "--force"), "is a directory");
  REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  check_refusal(dump(scratch.path("pipe"), "--force"), "a device or a pipe");

  const std::string taken = scratch.write("taken", "precious");
  check_refusal(dump(taken), "--force");
  CHECK(read_file(taken) == "precious");

  // A full disk, in mid-dump, must not cost the file that was there.
  check_refusal(run({"sh", "-c", R"(ulimit -f 100; exec "$@")", "sh", build_path("biopsy"), "heap",
                     "dump", taken, "--force", "-p", holder.pid_text()}),
                "file too large");
  CHECK(read_file(taken) == "precious");
  CHECK(scratch.names() == Words{"pipe", "taken"});
  holder.check_undisturbed();
}

TEST_CASE("a debugger stays usable after each kind of mistake") {
  RubyHolder holder("asleep");
  Process other({"sh", "-c", "echo ready; read line"});
  other.wait_for("ready");
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    const Scratch scratch;
    const std::string dump = "heap dump " + scratch.path("heap.json");
    const std::vector<std::pair<std::string, std::string>> mistakes{
        {"heap dump " + scratch.path("missing/heap.json"), "no such file or directory"},
        {dump + " -p 2147483647", "no such process"},
        {dump + " -p " + other.pid_text(), "neither Ruby nor Crystal"},
        {"heap summary " + scratch.write("notes", "not a dump\n"), "dump"},
        {"heap summary -", "standard input is the debugger's"},
        {"biopsy heap dump", "it needs FILE"},
        {"heap nonsense", "no command"},
    };
    Words lines;
    for (const auto& mistake : mistakes) lines.push_back(mistake.first);
    lines.insert(lines.end(),
                 {dump, "heap summary --json " + scratch.path("heap.json"), "bt", "he"});
    const std::vector<Outcome> outcomes = run_in_debugger(debugger, holder.pid(), lines);

    for (size_t i = 0; i < mistakes.size(); ++i) {
      CHECK(outcomes[i].exit_code == 1);
      CHECK_CONTAINS(outcomes[i].out, mistakes[i].second);
    }
    check_holdings(Json::parse(outcomes[mistakes.size() + 1].out));
    CHECK_CONTAINS(outcomes[mistakes.size() + 2].out, "libruby");
    CHECK_CONTAINS(outcomes.back().out, "commands");
    holder.check_undisturbed();
  }
}

TEST_CASE("a debugger without a process says so") {
  for (const Front debugger : kDebuggers) {
    CHECK_CONTAINS(run_in(debugger, 0, "fibers").out, "there is no process to inspect");
  }
}

}  // namespace
}  // namespace biopsy::test
