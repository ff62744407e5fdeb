#include <csignal>
#include <filesystem>
#include <map>

#include "limited.h"

namespace biopsy::test {
namespace {

constexpr uint64_t kMiB = 1 << 20;
const Words kAnyPause{"--max-pause", "1m"};
const Words kCauses{"is free in", "memory was running out"};

void sweep_memory(const std::string& runtime, const Words& program) {
  const Cgroup group("memory");
  const Cgroup sidecar("memory");
  if (!group || !sidecar) return;
  const Scratch scratch;
  Limited target(group.enter_container() + program);
  const uint64_t size = target.bytes("VmRSS");
  const std::map<std::string, Words> places{
      {"inside", {"nsenter", "--cgroup", "--mount", "-t", target.pid_text()}},
      {"outside", {}},
      {"sidecar", sidecar.enter_container()}};
  const Words dump{"heap", "dump", "--force", scratch.path("heap.json")};

  std::map<std::string, int> answers;
  const std::vector<double> steps = sweep(1.05, 3, 3);
  for (const double times : steps) {
    REQUIRE(group.limit_memory(static_cast<uint64_t>(static_cast<double>(size) * times)));
    for (const auto& [place, words] : places) {
      for (const Words& command : {dump, Words{"heap", "summary"}}) {
        INFO(runtime, " under ", times, " times its size, ", place, ", heap ", command[1]);
        const Outcome outcome =
            target.inspect(place == "inside" ? group.enter() + words : words, command + kAnyPause);
        const bool answered = check_answer_or_refusal(outcome, kCauses);
        if (times >= 2 && command == dump) CHECK_MESSAGE(answered, outcome.err);
        answers[place + " " + command[1]] += answered ? 1 : 0;
        REQUIRE(group.oom_kills() == 0);
        target.work("churn");
      }
    }
  }
  fmt::print("{} of {} MiB, cgroup v{}, answers in {} steps:", runtime, size / kMiB,
             group.is_version_2() ? 2 : 1, steps.size());
  for (const auto& [what, count] : answers) fmt::print(" {} {};", what, count);
  fmt::print("\n");
}

int objects() {
  return rounds("BIOPSY_SOAK_OBJECTS", 1'000'000);
}

TEST_CASE("under any memory limit, a Ruby's heap is answered or refused, and nothing is killed") {
  sweep_memory("Ruby", limited_ruby(objects(), "churn"));
}

TEST_CASE(
    "under any memory limit, a Crystal's heap is answered or refused, and nothing is killed") {
  const auto build = crystal_build("1.6-default");
  // Twice its size leaves room for a dump only from about 40 MiB on.
  const std::string count = std::to_string(std::max(objects(), 500'000));
  if (build) sweep_memory("Crystal", {build->of("limited").program(), count});
}

TEST_CASE("where the analysis does not fit but a dump does, the refusal says so") {
  const Cgroup group("memory");
  if (!group) return;
  const Scratch scratch;
  Limited target(group.enter() + limited_ruby(1'000'000, "nothing"));
  REQUIRE(group.limit_memory(target.bytes("VmRSS") * 7 / 4));
  check_refused(target.inspect(group.enter(), Words{"heap", "summary"} + kAnyPause),
                "`heap dump FILE -p " + target.pid_text() + "` here");
  const std::string file = scratch.path("heap.json");
  CHECK(target.inspect(group.enter(), Words{"heap", "dump", file} + kAnyPause).exit_code == 0);

  // Not in the same container, though.
  check_refused(run(group.enter() + Words{build_path("biopsy"), "heap", "summary", file}),
                "outside the container");
  CHECK(biopsy({"heap", "summary", file}).exit_code == 0);

  const Outcome fibers = target.inspect(group.enter(), Words{"fibers"} + kAnyPause);
  CHECK_MESSAGE(fibers.exit_code == 0, fibers.err);
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("a dump to a tmpfs counts as memory, and leaves nothing when it does not fit") {
  const Cgroup group("memory");
  if (!group) return;
  Limited target(group.enter() + limited_ruby(1'000'000, "nothing"));
  REQUIRE(group.limit_memory(target.bytes("VmRSS") * 2));
  const std::string file = "/dev/shm/biopsy-test-" + target.pid_text();
  check_refused(target.inspect(group.enter(), Words{"heap", "dump", file} + kAnyPause), "tmpfs");
  CHECK(!std::filesystem::remove(file));
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("a copy is given up when the target outgrows it, though the command is suspended") {
  const Cgroup group("memory");
  if (!group) return;
  const Scratch scratch;
  Limited target(group.enter() + limited_ruby(2'000'000, "nothing"));
  REQUIRE(group.limit_memory(target.bytes("VmRSS") * 3 / 2));
  Process command(Words{build_path("biopsy"), "heap", "dump", scratch.path("heap.json"), "-p",
                        target.pid_text()} +
                  kAnyPause);
  wait_until("there is a copy", [&] { return !children_of(target.pid()).empty(); });
  kill(command.pid(), SIGSTOP);
  target.work("rewrite");
  wait_until("the copy has gone", [&] { return children_of(target.pid()).empty(); });
  kill(command.pid(), SIGCONT);
  check_refused(command.finish(), "the copy was given up");
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("memory.high is a limit too") {
  const Cgroup group("memory");
  if (!group || !group.is_version_2()) return;  // version 1 has none
  Limited target(group.enter() + limited_ruby(200'000, "nothing"));
  REQUIRE(group.set("memory.high", std::to_string(target.bytes("VmRSS") + 4 * kMiB)));
  check_refused(target.inspect({}, Words{"heap", "types"} + kAnyPause), "is free in its cgroup");
}

TEST_CASE("a limit is found from a namespace that has the host's mounts") {
  const Cgroup group("memory");
  const Cgroup sidecar("memory");
  if (!group || !sidecar) return;
  Limited target(group.enter() + limited_ruby(200'000, "nothing"));
  const Words unshared = sidecar.enter() + Words{"unshare", "--cgroup"};
  CHECK(target.inspect(unshared, Words{"heap", "types"} + kAnyPause).exit_code == 0);
  REQUIRE(group.limit_memory(target.bytes("VmRSS") + 4 * kMiB));
  check_refused(target.inspect(unshared, Words{"heap", "types"} + kAnyPause), "is free in");
}

TEST_CASE("limits that cannot be seen are refused") {
  const Cgroup group("memory");
  if (!group) return;
  const Words blind{"unshare",      "--mount",      "--pid", "--fork",
                    "--kill-child", "--mount-proc", "sh",    "-c"};
  const auto inspect = [&](const std::string& more) {
    return run(
        group.enter() + blind +
        Words{fmt::format("umount -l /sys/fs/cgroup; /usr/bin/ruby -e 'puts $$; $stdout.flush; "
                          "sleep' | {{ read pid; \"$0\" heap types -p $pid {}; "
                          "code=$?; kill $pid; exit $code; }}",
                          more),
              build_path("biopsy")});
  };
  check_refused(inspect(""), "cannot be seen");
  const Outcome regardless = inspect("--skip-check memory --skip-check limits --max-pause 1m");
  CHECK_MESSAGE(regardless.exit_code == 0, regardless.err);
}

TEST_CASE("tracing ends by itself before its sites fill the limit") {
  const Cgroup group("memory");
  if (!group) return;
  Limited target(group.enter() + limited_ruby(1000, "nothing"));
  REQUIRE(group.limit_memory(target.bytes("VmRSS") + 150 * kMiB));
  const Outcome on = target.inspect({}, Words{"tracing", "on"} + kAnyPause);
  CHECK_CONTAINS(on.out + on.err, "ends by itself");
  target.work("leak");
  wait_until("tracing has ended", [&] {
    return contains(target.inspect({}, {"tracing", "status"}).out, "running out of memory");
  });
  target.work("nothing");
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("a burst of allocations under tracing kills neither a process nor its later worker") {
  for (const auto& ruby : rubies()) {
    for (const std::string work : {"burst", "burst in a worker"}) {
      INFO(ruby.version, ", ", work);
      const Cgroup group("memory");
      if (!group) return;
      Words words = limited_ruby(0, "nothing");
      words[0] = ruby.executable;
      Limited target(group.enter() + words);
      REQUIRE(group.limit_memory(target.bytes("VmRSS") + 100 * kMiB));  // the burst takes half
      REQUIRE(target.inspect({}, Words{"tracing", "on"} + kAnyPause).exit_code == 0);
      target.work(work);
      target.work("nothing");
      CHECK(group.oom_kills() == 0);

      wait_until("tracing has ended", [&] {
        return contains(target.inspect({}, {"tracing", "status"}).out, "running out of memory");
      });
      REQUIRE(target.inspect({}, Words{"tracing", "on"} + kAnyPause).exit_code == 0);
      target.work("leak");
      target.work("nothing");
      const Words sites{"heap", "generations", "all", "--skip-check", "memory", "--in-place"};
      CHECK_CONTAINS(target.inspect({}, sites).out, "limited.rb");
    }
  }
}

TEST_CASE("tracing can be read and ended from inside a container that has no room left") {
  const Cgroup group("memory");
  if (!group) return;
  Limited target(group.enter() + limited_ruby(0, "nothing"));
  REQUIRE(target.inspect({}, Words{"tracing", "on"} + kAnyPause).exit_code == 0);
  REQUIRE(group.limit_memory(target.bytes("RssAnon") + 8 * kMiB));
  for (const std::string verb : {"status", "off"}) {
    const Outcome outcome = target.inspect(group.enter(), Words{"tracing", verb} + kAnyPause);
    CHECK_MESSAGE(outcome.exit_code == 0, outcome.err);
  }
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("a debugger is not started where it would not fit") {
  const Cgroup group("memory");
  if (!group) return;
  REQUIRE(group.limit_memory(100 * kMiB));
  for (const std::string debugger : {"gdb", "lldb"}) {
    if (debugger == "lldb" && !std::filesystem::exists(build_path("libbiopsy-lldb.so"))) continue;
    check_refused(run(group.enter() + Words{build_path("biopsy"), debugger, "--version"}),
                  "with -p PID");
  }
}

TEST_CASE("biopsy is the OOM killer's first choice") {
  Limited target(limited_ruby(0, "nothing"));
  const Process command({build_path("biopsy"), "profile", "-d", "10m", "-p", target.pid_text()});
  wait_until("it says so", [&] {
    return read_file("/proc/" + command.pid_text() + "/oom_score_adj") == "1000\n";
  });
}

}  // namespace
}  // namespace biopsy::test
