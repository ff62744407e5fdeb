#include <sys/stat.h>
#include <unistd.h>

#include <list>

#include "support/answers.h"
#include "support/programs/crystal_programs.h"
#include "watched.h"

namespace biopsy::test {
namespace {

TEST_CASE("a profile follows an exec, leaves out a fork, and survives the exit") {
  Process target(phases("first"));
  target.wait_for("ready");
  Watched watched({"-p", target.pid_text()});
  watched.await("Recording");
  target.send("fork third\n");
  target.wait_for("child");
  watched.await("first_phase");
  target.send("exec second\n");
  watched.await("second_phase");
  target.send("exit 0\n");

  const Json profile = watched.result();
  CHECK(has_function(profile, "first_phase"));
  CHECK(has_function(profile, "second_phase"));
  CHECK_FALSE(has_function(profile, "third_phase"));
  CHECK(profile["mode"].text() == "cpu");
  CHECK(profile["period_ms"].number() == 2);
  CHECK(profile["ticks"].integer() > 0);
  CHECK(profile["exit_status"].is_null());
}

TEST_CASE("--children takes in the descendants of a shell, old and new, each under its label") {
  Process shell(Words{"sh", "-c", "\"$@\"; true", "sh"} + phases("first"));
  const std::string parent = shell.wait_for("ready ");
  const Outcome refused = biopsy({"profile", "-p", shell.pid_text(), "-d", "1"});
  check_refused(refused, "neither Ruby nor Crystal");
  CHECK_CONTAINS(refused.err, "--children");

  Watched watched({"-p", shell.pid_text(), "--children"});
  watched.await("Recording");
  shell.send("fork second\n");
  const std::string forked = shell.wait_for("child ");
  shell.send("spawn third\n");
  const std::string spawned = shell.wait_for("child ");
  for (const char* phase : {"first_phase", "second_phase", "third_phase"}) watched.await(phase);
  kill(std::stoi(forked), SIGKILL);

  const Json profile = watched.interrupt();
  CHECK(profile["groups"].items().size() == 3);
  CHECK(has_function(group_of(profile, parent), "first_phase"));
  CHECK(has_function(group_of(profile, forked), "second_phase"));
  CHECK(has_function(group_of(profile, spawned), "third_phase"));
  CHECK_FALSE(has_function(group_of(profile, parent), "second_phase"));
  double sum = 0;
  for (const Json& group : profile["groups"].items()) sum += group["total"].number();
  CHECK(sum == doctest::Approx(profile["total"].number()).epsilon(0.02));
}

TEST_CASE("--children goes on after the parent of a daemon has gone") {
  Process target(phases("first"));
  target.wait_for("ready");
  Watched watched({"-p", target.pid_text(), "--children"});
  watched.await("Recording");
  target.send("daemon second\n");
  watched.await("second_phase");
  kill(target.pid(), SIGKILL);
  target.send("exec third\n");
  watched.await("third_phase");
  target.send("exit 0\n");
  CHECK(has_function(watched.result(), "third_phase"));
}

TEST_CASE("a started program is profiled through the usual wrappers") {
  const Scratch scratch;
  const std::string program = source_path("tests/programs/phases.rb");
  const auto executable = [&](const std::string& name, const std::string& text) {
    const std::string path = scratch.write(name, text);
    REQUIRE(chmod(path.c_str(), 0700) == 0);
    return path;
  };
  const std::string script = executable("script", "#!/usr/bin/env ruby\n" + read_file(program));
  const std::string shim =
      executable("shim", "#!/usr/bin/env bash\nset -e\nname=$(echo ruby)\nexec $name \"$@\"\n");
  const std::string gemfile = "BUNDLE_GEMFILE=" + scratch.write("Gemfile", "");
  const Words bundle_exec{"env", gemfile, "ruby", "-e", "load Gem.bin_path('bundler', 'bundle')",
                          "exec"};

  const std::vector<Words> commands{phases("first"),
                                    {script, "first"},
                                    {shim, program, "first"},
                                    Words{"sh", "-c", "\"$@\"; exit $?", "sh"} + phases("first"),
                                    bundle_exec + phases("first")};
  std::list<Watched> runs;
  for (const Words& command : commands) runs.emplace_back(Words{"--"} + command);
  auto command = commands.begin();
  for (Watched& watched : runs) {
    CAPTURE(command++->front());
    watched.await("first_phase");
    watched.process().send("exit 7\n");
    const Json profile = watched.result();
    CHECK(has_function(profile, "first_phase"));
    CHECK(profile["exit_status"].integer() == 7);
  }
}

TEST_CASE("Ruby and Crystal under one shell make one profile") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Watched watched(Words{"--", "sh", "-c", "\"$0\" split 600000 & \"$@\"; kill $!",
                        build->of("hotspots").program()} +
                  phases("first"));
  watched.await("burn");
  watched.await("first_phase");
  watched.process().send("exit 0\n");
  const Json profile = watched.result();
  REQUIRE(profile["groups"].items().size() == 2);
  for (const Json& group : profile["groups"].items()) {
    const bool is_ruby = contains(group["name"].text(), " ruby ");
    CHECK(has_function(group, "first_phase") == is_ruby);
    CHECK(has_function(group, "heavy") != is_ruby);
  }
}

TEST_CASE("an exact profile says that the process exited midway") {
  Process target(phases("first"));
  target.wait_for("ready");
  Process profiler({"sh", "-c", "exec \"$0\" profile --exact -d 10m -p $1 2>&1",
                    build_path("biopsy"), target.pid_text()});
  profiler.wait_for("Recording");
  target.send("exit 0\n");
  const Outcome outcome = profiler.finish();
  CHECK(outcome.exit_code == 0);
  CHECK_CONTAINS(outcome.out, "The rest was gone before it could be read");
}

TEST_CASE("a started program that never runs Ruby or Crystal is an error") {
  const Outcome outcome = biopsy({"profile", "--", "sh", "-c", "exit 4"});
  check_refused(outcome, "Ruby or Crystal");
  CHECK_CONTAINS(outcome.err, "status 4");
}

TEST_CASE("a descendant that cannot be read gets a note") {
  // Without the right to trace any process, one that is not dumpable is closed to us.
  const std::string closed =
      "require 'fiddle'; Fiddle::Function.new(Fiddle::Handle::DEFAULT['prctl'], "
      "[Fiddle::TYPE_INT, Fiddle::TYPE_LONG], Fiddle::TYPE_INT).call(4, 0); "
      "puts \"closed #{$$}\"; $stdout.flush; sleep";
  const Words limited = geteuid() == 0 ? Words{"setpriv", "--bounding-set=-sys_ptrace"} : Words{};
  Process shell(limited + Words{"sh", "-c", "ruby -e \"$0\" & \"$@\" >/dev/null", closed} +
                phases("first"));
  const std::string pid = shell.wait_for("closed ");
  Watched watched({"-p", shell.pid_text(), "--children"}, limited);
  watched.await("first_phase");
  const Json profile = watched.interrupt();
  CHECK_CONTAINS(notes_of(profile), "Process " + pid + " is left out");
}

}  // namespace
}  // namespace biopsy::test
