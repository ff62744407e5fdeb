#include <filesystem>

#include "fixtures.h"

namespace biopsy::test {
namespace {

// A dump that never ends, so that its copy can be looked at.
struct EndlessDump {
  Scratch scratch;
  Scratch output;
  Process target{ruby_program("entangled") + Words{"spin", scratch.path()}};
  std::optional<Process> command;
  int copy = 0;

  EndlessDump() {
    target.wait_for("ready");
    command.emplace(
        Words{build_path("biopsy"), "heap", "dump", output.path("heap"), "-p", target.pid_text()});
    wait_until("the copy has loaded objspace.so", [&] {
      const std::vector<int> children = children_of(target.pid());
      copy = children.empty() ? 0 : children.front();
      return contains(read_whole_file(of_copy("maps")).value_or(""), "objspace.so");
    });
  }

  std::string of_copy(const std::string& name) const {
    return "/proc/" + std::to_string(copy) + "/" + name;
  }
};

TEST_CASE("code that runs in the copy reaches no memory, file, socket or process outside") {
  const Scratch scratch;
  Process target(ruby_program("entangled") + Words{"reach", scratch.path()});
  target.wait_for("ready");
  const Scratch output;
  biopsy_json({"heap", "dump", output.path("heap"), "-p", target.pid_text()});
  const Json summary = biopsy_json({"heap", "summary", output.path("heap")});
  CHECK(summary["by_type"].where("type", "Attempt")["objects"].integer() == 6);

  target.send("\n");
  CHECK(target.read_line() == "untouched 0 wait_readable 0");
  CHECK(scratch.names() == Words{"precious", "shared"});
  CHECK(read_file(scratch.path("shared")) == "untouched");
}

TEST_CASE("the copy holds none of the target's descriptors, and is the OOM killer's first choice") {
  EndlessDump dump;
  CHECK(read_file(dump.of_copy("oom_score_adj")) == "1000\n");
  CHECK(getsid(dump.copy) == dump.copy);
  for (const auto& entry : std::filesystem::directory_iterator(dump.of_copy("fd"))) {
    std::error_code closed_meanwhile;
    const std::string file = std::filesystem::read_symlink(entry, closed_meanwhile);
    CHECK_MESSAGE(!contains(file, "socket"), file);
    CHECK_MESSAGE(!contains(file, "shared"), file);
  }
}

TEST_CASE("a dump that is cut short says why, and leaves no file and no copy") {
  EndlessDump dump;
  std::string cause;
  SUBCASE("by Ctrl-C") {
    kill(dump.command->pid(), SIGINT);
    cause = "cancelled";
  }
  SUBCASE("by the OOM killer") {
    kill(dump.copy, SIGKILL);
    cause = "for lack of memory";
  }
  SUBCASE("by the target's exit") {
    kill(dump.target.pid(), SIGKILL);
    cause = "exited while it was being inspected";
  }
  check_refused(dump.command->finish(), cause);
  CHECK(dump.output.names().empty());
  CHECK(status_of(dump.copy, "VmRSS").empty());
  CHECK(children_of(dump.target.pid()).empty());
}

TEST_CASE("a copy that is killed while its objects are listed is said to have been") {
  Process target({"/usr/bin/ruby", "-e", R"(
    KEPT = Array.new(300_000) { |number| -> { number } }
    puts "ready"; $stdout.flush; sleep)"});
  target.wait_for("ready");
  Process command(
      {build_path("biopsy"), "heap", "types", "--max-pause", "1m", "-p", target.pid_text()});
  int copy = 0;
  // A Proc's place is read out of the copy, in the midst of its output.
  wait_until("the listing is under way", [&] {
    const std::vector<int> copies = children_of(target.pid());
    copy = copies.empty() ? 0 : copies[0];
    const std::string io =
        read_whole_file("/proc/" + command.pid_text() + "/io").value_or("rchar: 0");
    return copy != 0 && std::stoull(io.substr(io.find(' '))) > (4 << 20);
  });
  kill(copy, SIGKILL);
  check_refused(command.finish(), "for lack of memory");
}

TEST_CASE("a target that calls exec during a dump gets no child and no SIGCHLD") {
  const Scratch scratch;
  const std::string next = scratch.write("next.rb", R"(
    trap("CHLD") { puts "SIGCHLD" }
    $stdout.sync = true
    puts "again"
    $stdin.gets
  )");
  Process target({"/usr/bin/ruby", "-e", R"(
    KEPT = Array.new(500_000) { |number| number.to_s }
    $stdout.syswrite "ready\n"
    $stdin.gets
    exec("/usr/bin/ruby", ARGV[0]))",
                  next});
  target.wait_for("ready");
  Process command({build_path("biopsy"), "heap", "dump", scratch.path("heap"), "--max-pause", "1m",
                   "-p", target.pid_text()});
  // Then the copy is dumping, and waits for the command.
  wait_until("the dump is under way", [&] {
    const std::vector<int> copies = children_of(target.pid());
    return !copies.empty() &&
           contains(read_file("/proc/" + std::to_string(copies[0]) + "/maps"), "objspace.so");
  });
  kill(command.pid(), SIGSTOP);
  target.send("\n");
  target.wait_for("again");
  kill(command.pid(), SIGCONT);
  const Outcome outcome = command.finish();
  CHECK_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK(children_of(target.pid()).empty());
  CHECK(target.finish("\n").out == "");
}

TEST_CASE("a second run waits for the first one's copy to go") {
  EndlessDump dump;
  check_refused(biopsy({"heap", "types", "-p", dump.target.pid_text(), "--timeout", "200ms"}),
                "gave up after");
  CHECK(children_of(dump.target.pid()) == std::vector<int>{dump.copy});
}

}  // namespace
}  // namespace biopsy::test
