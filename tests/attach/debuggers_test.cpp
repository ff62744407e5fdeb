#include "arch/architecture.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

int64_t steps_in(const Outcome& summary) {
  REQUIRE_MESSAGE(summary.exit_code == 0, summary.out);
  return Json::parse(summary.out)["by_type"].where("type", "Step")["objects"].integer();
}

TEST_CASE("at a breakpoint a dump does not advance the program, even with one in the dump's way") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    Process target(ruby_program("stepper"));
    target.wait_for("ready");
    const bool is_gdb = debugger == Front::kGdb;
    const std::string break_at = is_gdb ? "break " : "breakpoint set -n ";
    const std::string where =
        (is_gdb ? "info registers " : "register read ") +
        std::string(kOwnProcessor == Processor::kAarch64 ? "pc sp x0" : "rip rsp rax");
    const std::vector<Outcome> said = run_in_debugger(
        debugger, target.pid(),
        {break_at + "getpriority", "shell sh -c 'echo > /proc/" + target.pid_text() + "/fd/0'",
         "continue", break_at + "rb_objspace_reachable_objects_from", break_at + "malloc", where,
         "heap summary --json -q", where, "heap summary --json -q --gc"});
    CHECK_CONTAINS(said[5].out, "getpriority");
    CHECK(steps_in(said[6]) == 100);
    CHECK(said[7].out == said[5].out);
    CHECK(steps_in(said[8]) == 100);
    CHECK(target.read_line() == "made 200");
    CHECK(children_of(target.pid()).empty());
  }
}

TEST_CASE("--in-place continues the debugger's process, and leaves it stopped and usable") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    RubyHolder holder("io");
    const Scratch scratch;
    const std::string signals = debugger == Front::kGdb ? "info signals" : "process handle";
    const std::vector<Outcome> said = run_in_debugger(
        debugger, holder.pid(),
        {signals, "heap dump --in-place --json " + scratch.path("heap"), signals, "bt"});
    CHECK_CONTAINS(said[1].out, R"("method":"in-place")");
    check_holdings(biopsy_json({"heap", "summary", scratch.path("heap")}));
    CHECK(said[2].out == said[0].out);
    CHECK_CONTAINS(said[3].out, "libruby");
    kill(holder.pid(), SIGUSR1);
    CHECK(holder.read_line() == "noticed: []");
  }
}

TEST_CASE("a SIGSTOP that comes during a debugger's call leaves the process whole") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    RubyHolder holder("asleep");
    const std::vector<Outcome> said =
        run_in_debugger(debugger, holder.pid(),
                        {"shell kill -STOP " + holder.pid_text(), "heap summary --json -q"});
    check_summary_of_holder(said[1]);
    kill(holder.pid(), SIGCONT);
    holder.check_undisturbed();
  }
}

}  // namespace
}  // namespace biopsy::test
