#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "limited.h"

namespace biopsy::test {
namespace {

const Words kCauses{"to spare"};

// Each is refused or answered, and the target goes on with its work.
int inspect_in_every_way(Limited& target, const Words& wrapper, const std::string& work) {
  int answers = 0;
  for (const Words& command : {Words{"heap", "types"},
                               {"fibers"},
                               {"tracing", "on"},
                               {"tracing", "on", "--for", "1h"},
                               {"profile", "--exact", "-d", "100ms"},
                               {"profile", "-d", "100ms"}}) {
    INFO(command[0], " ", command.back());
    const Outcome outcome = target.inspect(wrapper, command + Words{"--max-pause", "1m"});
    answers += check_answer_or_refusal(outcome, kCauses) ? 1 : 0;
    target.work(work);
    if (command[0] == "tracing") CHECK(target.inspect({}, {"tracing", "off"}).exit_code == 0);
  }
  return answers;
}

// The target peaks at five tasks. One more is biopsy's own, where it starts inside the limit.
TEST_CASE("under any pids.max, the target keeps the tasks that it needs") {
  for (const double step : sweep(6, 44, 3)) {
    for (const bool is_inside : {false, true}) {
      const long limit = std::lround(step);
      INFO("pids.max ", limit, std::string(is_inside ? ", inside" : ", outside"));
      const Cgroup group("pids");
      if (!group) return;
      REQUIRE(group.set("pids.max", std::to_string(limit)));
      Limited target(group.enter() + limited_ruby(100'000, "threads"));
      const int answers =
          inspect_in_every_way(target, is_inside ? group.enter() : Words(), "threads");
      if (limit == 44) CHECK(answers == 6);
    }
  }
}

TEST_CASE("under any RLIMIT_NPROC, the target keeps the tasks that it needs") {
  if (getuid() != 0) return skip("only root can become another user");
  const Scratch open;
  chmod(open.path().c_str(), 0755);
  run({"cp", source_path("tests/programs/limited.rb"), open.path()});
  const std::string user = std::to_string(100'000 + getpid());  // who has no other process
  for (const double step : sweep(5, 43, 3)) {
    const long limit = std::lround(step);
    INFO("RLIMIT_NPROC ", limit);
    Limited target({"prlimit", fmt::format("--nproc={}", limit), "setpriv", "--reuid", user,
                    "--regid", user, "--clear-groups", "/usr/bin/ruby", open.path("limited.rb"),
                    "100000", "threads"});
    const int answers = inspect_in_every_way(target, {}, "threads");
    CHECK(answers >= 4);  // tracing and the profiles take no task
    if (limit == 43) CHECK(answers == 6);
  }
}

// The target maps 100 MiB again and again.
TEST_CASE("under any RLIMIT_AS, the target keeps the address space that it needs") {
  for (const double spare : sweep(104, 800, 3)) {
    INFO(spare, " MiB to spare");
    Limited target(limited_ruby(100'000, "nothing"));
    output_of({"prlimit", "--pid", target.pid_text(),
               fmt::format("--as={}", target.bytes("VmSize") + (std::lround(spare) << 20))});
    target.work("map");
    const int answers = inspect_in_every_way(target, {}, "map");
    CHECK(answers >= 3);
    if (spare == 800) CHECK(answers == 6);
  }
}

TEST_CASE("a process that is short of descriptors keeps them") {
  Limited target(Words{"prlimit", "--nofile=10"} + limited_ruby(0, "nothing"));
  check_refused(target.inspect({}, {"heap", "types", "--in-place"}), "RLIMIT_NOFILE");
  CHECK(target.inspect({}, {"heap", "types", "--in-place", "--skip-check", "limits"}).exit_code ==
        0);
}

TEST_CASE("biopsy says so when it is short of descriptors itself") {
  Limited target(limited_ruby(0, "nothing"));
  for (const std::string limit : {"--nofile=7", "--nofile=12"}) {
    check_refused(target.inspect({"prlimit", limit}, {"tracing", "on"}), "ulimit -n");
  }
  CHECK(target.inspect({"prlimit", "--nofile=64"}, {"heap", "types", "--in-place"}).exit_code == 0);
}

}  // namespace
}  // namespace biopsy::test
