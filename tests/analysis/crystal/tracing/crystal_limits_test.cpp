#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/text.h"
#include "support/answers.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/traced.h"

namespace biopsy::test {
namespace {

// Nothing here depends on the version.
void with_program(const Words& arguments,
                  const std::function<void(Traced&, const Scratch&)>& test) {
  const std::vector<CrystalBuild> builds = tracing_builds();
  if (builds.empty()) return;
  const Scratch scratch;
  Traced program(builds.back().program(), arguments);
  test(program, scratch);
}

TEST_CASE("--for ends it unattended, also while a debugger holds the process") {
  with_program({}, [](Traced& program, const Scratch& scratch) {
    program.json({"on", "--to", scratch.path("a"), "--for", "200ms"});
    program.wait_until_restored();
    CHECK_CONTAINS(notes_of(program.json({"status"})), "time was up");

    const std::string wait =
        fmt::format("shell until grep -q biopsy.end {}; do sleep 0.02; done", scratch.path("b"));
    const auto outcomes = run_in_debugger(
        Front::kGdb, program.pid(),
        {"tracing on --for 200ms --to " + scratch.path("b"), wait, "tracing status --json"});
    CHECK(Json::parse(outcomes.back().out)["sections"].items().empty());
    program.wait_until_restored();
    program.wait_for_turns();
  });
}

TEST_CASE("--max-size is never passed, and the file ends with a whole line") {
  with_program({"garbage"}, [](Traced& program, const Scratch& scratch) {
    program.json({"on", "sched,gc", "--to", scratch.path("trace"), "--max-size", "64k"});
    program.wait_until_restored();
    const std::string trace = read_file(scratch.path("trace"));
    CHECK(trace.size() <= 65536);
    CHECK(trace.size() > 65536 - 600);
    CHECK(split(trace, '\n').back().starts_with("biopsy.end "));
    CHECK_CONTAINS(notes_of(program.json({"off"})), "limit");
  });
}

TEST_CASE(
    "a reader that stalls costs lines, which the trace says, and never holds up the program") {
  with_program({"garbage"}, [](Traced& program, const Scratch& scratch) {
    const std::string path = scratch.path("fifo");
    REQUIRE(mkfifo(path.c_str(), 0600) == 0);
    CHECK_CONTAINS(program.run({"on", "--to", path}).err, "nothing reads");
    const Descriptor reader(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    program.json({"on", "sched,gc", "--to", path});
    wait_until("lines are dropped",
               [&] { return contains(notes_of(program.json({"status"})), "could not be"); });
    program.wait_for_turns(3);
    SUBCASE("for ever") {
      CHECK_CONTAINS(notes_of(program.json({"off"})), "could not be");
    }
    SUBCASE("for a while") {
      CHECK(run({"grep", "-q", "^biopsy.dropped [0-9]* lines=[1-9]", path}).exit_code == 0);
      Process rest({"sh", "-c", R"(exec cat "$0" >/dev/null)", path});
      program.json({"off"});
    }
    program.wait_until_restored();
  });
}

TEST_CASE("a full disk, or a limit on the size of files, ends it") {
  with_program({}, [](Traced& program, const Scratch& scratch) {
    program.json({"on", "--to", "/dev/full"});
    program.wait_until_restored();
    CHECK_CONTAINS(notes_of(program.json({"off"})), "no space");

    REQUIRE(run({"prlimit", "--fsize=10000", build_path("biopsy"), "tracing", "on", "-p",
                 program.process().pid_text(), "--to", scratch.path("trace")})
                .exit_code == 0);
    program.wait_until_restored();
    CHECK(read_file(scratch.path("trace")).ends_with('\n'));
    program.wait_for_turns();
  });
}

TEST_CASE("record switches off when it is interrupted or killed") {
  with_program({}, [](Traced& program, const Scratch&) {
    for (const int signal : {SIGINT, SIGKILL}) {
      Process record({build_path("biopsy"), "tracing", "record", "-d", "1h", "-p",
                      program.process().pid_text()});
      wait_until("tracing is on", [&] { return program.sections() != 0; });
      program.wait_for_turns();
      kill(record.pid(), signal);
      const Outcome outcome = record.finish();
      if (signal == SIGINT) CHECK_CONTAINS(outcome.out, "two");
      program.wait_until_restored();
    }
  });
}

TEST_CASE("the program outlives its relay, and off still puts everything back") {
  with_program({"garbage"}, [](Traced& program, const Scratch& scratch) {
    for (const int signal : {SIGTERM, SIGKILL}) {
      program.json({"on", "sched,gc", "--to", scratch.path("trace"), "--force"});
      REQUIRE(program.relays().size() == 1);
      kill(program.relays().front(), signal);
      wait_until("the relay has gone", [&] { return program.relays().empty(); });
      program.wait_for_turns(10);
      CHECK_CONTAINS(notes_of(program.json({"status"})), "relay");
      program.json({"off"});
      CHECK(program.state() == program.first_state());
    }
  });
}

TEST_CASE("the relay completes the file and goes when the program does") {
  with_program({}, [](Traced& program, const Scratch& scratch) {
    program.json({"on", "--to", scratch.path("trace")});
    program.wait_for_turns();
    CHECK(program.process().finish().exit_code == 0);
    wait_until("the relay has gone", [&] { return program.relays().empty(); });
    CHECK(contains(read_file(scratch.path("trace")), "\nbiopsy.end "));
  });
}

TEST_CASE("a command under another mount of /proc does not take the relay for dead") {
  const std::vector<CrystalBuild> builds = tracing_builds();
  if (builds.empty()) return;
  if (run({"unshare", "--mount-proc", "true"}).exit_code != 0) return skip("no mount namespaces");
  const Scratch scratch;
  Traced program(builds.back().program(), {}, {"unshare", "--mount"});
  const std::string pid = program.process().pid_text();
  std::string note;
  SUBCASE("if the process has a /proc") {}
  SUBCASE("if it has none") {
    REQUIRE(
        run({"nsenter", "--mount", "-t", pid, "mount", "-t", "tmpfs", "none", "/proc"}).exit_code ==
        0);
    note =
        "Whether its relay still runs is unknown: tracing was begun under another mount of "
        "/proc.\n";
  }
  const auto notes_elsewhere = [&](const std::string& word) {
    const Outcome outcome = run({"unshare", "--mount-proc", build_path("biopsy"), "tracing", word,
                                 "--json", "--max-pause", "5s", "-p", pid});
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
    return notes_of(Json::parse(outcome.out));
  };
  program.json({"on", "--to", scratch.path("trace")});
  CHECK(notes_elsewhere("status") == note);
  CHECK(!contains(notes_elsewhere("off"), "relay"));
  CHECK(contains(read_file(scratch.path("trace")), "\nbiopsy.end "));
  program.wait_until_restored();
}

}  // namespace
}  // namespace biopsy::test
