#include <filesystem>

#include <unistd.h>

#include "attach/cli/host_check.h"
#include "attach/targets/refusal.h"
#include "fixtures.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

// A /proc in which we are uid 1000 and process 7 is as described.
struct FakeProc : Scratch {
  FakeProc(const std::string& yama, const std::string& owner, const std::string& our_capabilities,
           const std::string& its_capabilities = "0") {
    for (const char* folder : {"7", "self", "sys/kernel/yama"}) {
      std::filesystem::create_directories(path(folder));
    }
    const auto ids = [](const std::string& id) {
      const std::string four = id + "\t" + id + "\t" + id + "\t" + id + "\n";
      return "Uid:\t" + four + "Gid:\t" + four;
    };
    write("sys/kernel/yama/ptrace_scope", yama + "\n");
    write("self/status", ids("1000") + "CapEff:\t" + our_capabilities + "\n");
    write("7/status", "State:\tS (sleeping)\nVmSize:\t1 kB\nTracerPid:\t0\n" + ids(owner) +
                          "CapPrm:\t" + its_capabilities + "\n");
  }

  std::string refusal() const {
    const Error error = explain_refusal(7, path());
    return error.what() + (" " + error.next_step());
  }
};

TEST_CASE("a refused attach names its real cause") {
  const std::string ptrace = "80000";
  CHECK_CONTAINS(FakeProc("1", "1000", "0").refusal(), "Yama lets only its ancestors and root");
  CHECK_CONTAINS(FakeProc("2", "1000", "0").refusal(), "ptrace_scope=0");
  CHECK_CONTAINS(FakeProc("3", "1000", ptrace).refusal(), "Yama forbids all");
  CHECK_CONTAINS(FakeProc("1", "33", "0").refusal(), "another owner (uid 33");
  CHECK_CONTAINS(FakeProc("0", "1000", "0", "400").refusal(), "capabilities that we do not");
  CHECK_CONTAINS(FakeProc("1", "33", ptrace).refusal(), "security module");

  CHECK(!examine_host(FakeProc("1", "1000", "0").path()).at(1).is_fine);
  CHECK(examine_host(FakeProc("1", "1000", ptrace).path()).at(1).is_fine);
}

TEST_CASE("root with CAP_SYS_PTRACE alone is told which capability it lacks") {
  if (geteuid() != 0) return skip("it takes root to drop capabilities");
  Process other(
      {"setpriv", "--reuid=65534", "/usr/bin/ruby", "-e", "puts :ready; $stdout.flush; sleep"});
  other.wait_for("ready");
  const Outcome outcome = run({"setpriv", "--bounding-set=-all,+sys_ptrace", build_path("biopsy"),
                               "fibers", "-p", other.pid_text()});
  CHECK_CONTAINS(outcome.err, "we lack CAP_DAC_OVERRIDE");
}

TEST_CASE("doctor knows that a heap under many fibers is read without a copy") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Process program({build->program(), "crowd", "22000"});
  program.wait_for("ready");
  const Words process{"-p", program.pid_text(), "--max-pause", "300ms"};
  CHECK(biopsy(Words{"heap", "types"} + process).exit_code == 0);
  CHECK_CONTAINS(biopsy(Words{"doctor"} + process).out, "each snapshot by reads alone");
}

TEST_CASE("another tracer is named with its pid, by a command and by doctor") {
  RubyHolder holder("asleep");
  Process gdb({"gdb", "-q", "-nx", "-p", holder.pid_text(), "-ex", "echo attached\\n"});
  gdb.wait_for("attached");
  const std::string cause = "already traced by gdb (pid " + gdb.pid_text() + ")";
  check_refused(biopsy(summary_of(holder.pid())), cause);
  const Json doctor = biopsy_json({"doctor", "-p", holder.pid_text()});
  CHECK_CONTAINS(doctor["target"].where("check", "attach")["detail"].text(), cause);
  for (const char* name : {"heap", "heap --in-place", "fibers", "heap leaks", "tracing"}) {
    const Json& command = doctor["commands"].where("command", name);
    CHECK(!command["works"].flag());
    CHECK_CONTAINS(command["fix"].text(), "inside that gdb");
  }
  gdb.finish("detach\n");
  holder.check_undisturbed();
}

TEST_CASE("doctor knows each Ruby's version, in every front end") {
  for (const Runtime& ruby : rubies()) {
    RubyHolder holder("asleep", {ruby.executable});
    const std::string version = run({ruby.executable, "-e", "print RUBY_VERSION"}).out;
    for (const Front front : kFronts) {
      if (front != Front::kShell && ruby.version != "debian") continue;
      const Json doctor = Json::parse(run_in(front, holder.pid(), "doctor --json -q").out);
      CHECK(doctor["runtime"].text() == "Ruby");
      CHECK(doctor["version"].text() == version);
      CHECK_CONTAINS(doctor["target"].where("check", "symbols")["detail"].text(),
                     ruby.version.ends_with("debian") ? "is stripped" : "has symbols");
      CHECK(doctor["commands"].where("command", "heap")["works"].flag());
    }
    holder.check_undisturbed();
  }
}

TEST_CASE("doctor's verdicts are the commands' own") {
  Process crystal({crystal_program("workers")});
  crystal.wait_for("ready");
  const Json doctor = biopsy_json({"doctor", "-p", crystal.pid_text()});
  CHECK(doctor["runtime"].text() == "Crystal");
  for (const Words& command : {Words{"fibers"}, Words{"heap", "types"}}) {
    CHECK(doctor["commands"].where("command", command[0])["works"].flag() ==
          (biopsy(command + Words{"-p", crystal.pid_text()}).exit_code == 0));
  }
  const RubyHolder holder("asleep");
  CHECK_CONTAINS(biopsy({"doctor", "-p", holder.pid_text(), "--max-pause", "1us"}).out,
                 "Fix: Allow that with --max-pause");
  CHECK(biopsy_json({"doctor"})["host"].where("check", "gdb")["ok"].flag());
}

// Runs each command that lets the process run, and gives doctor's rows.
Json check_verdicts(const std::string& pid) {
  const Words target{"-p", pid, "--max-pause", "5s"};
  Json rows = biopsy_json(Words{"doctor"} + target)["commands"];
  const auto check = [&](const std::string& row, const Words& command) {
    const Outcome outcome = biopsy(command);
    INFO(row, ": ", outcome.err);
    const Json& verdict = rows.where("command", row);
    CHECK(verdict["works"].flag() == (outcome.exit_code == 0));
    CHECK(verdict["works"].flag() == verdict["fix"].is_null());
  };
  const Words briefly = target + Words{"-d", "100ms"};
  check("heap track", Words{"heap", "track"} + briefly);
  check("heap leaks", Words{"heap", "leaks", "--snapshots", "3"} + briefly);
  check("tracing record", Words{"tracing", "record"} + briefly);
  check("profile", Words{"profile"} + briefly);
  check("watch", Words{"watch"} + briefly);
  check("tracing", Words{"tracing", "on"} + briefly);
  return rows;
}

TEST_CASE("doctor foretells which recordings work on Ruby, also under another tracer") {
  RubyHolder holder("asleep");
  const Json alone = check_verdicts(holder.pid_text());
  CHECK(alone.where("command", "heap track")["works"].flag());
  CHECK(alone.where("command", "heap malloc")["detail"].text() == "of glibc");
  CHECK(alone.where("command", "watch")["detail"].text() == "with every column");

  RubyHolder held("asleep");
  Process gdb({"gdb", "-q", "-nx", "-p", held.pid_text(), "-ex", "echo attached\\n"});
  gdb.wait_for("attached");
  const Json traced = check_verdicts(held.pid_text());
  CHECK(traced.where("command", "profile")["works"].flag());
  CHECK(traced.where("command", "watch")["detail"].text() == "without fibers, stuck");
  gdb.finish("detach\n");
  held.check_undisturbed();
}

TEST_CASE("doctor foretells which recordings work on Crystal, with and without tracing") {
  for (const std::string name : {"1.6-default", "1.21-tracing"}) {
    INFO(name);
    const std::optional<CrystalBuild> build = crystal_build(name);
    if (!build) continue;
    Process crystal({build->of("workers").program()});
    crystal.wait_for("ready");
    const Json rows = check_verdicts(crystal.pid_text());
    CHECK(rows.where("command", "heap track")["works"].flag());
    CHECK(rows.where("command", "tracing")["works"].flag() == name.ends_with("tracing"));
    CHECK(rows.where("command", "watch")["detail"].text() == "without gc-time");
  }
}

}  // namespace
}  // namespace biopsy::test
