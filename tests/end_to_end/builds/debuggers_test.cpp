#include "commands.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

Json answer_of(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
  INFO(outcome.out);
  return Json::parse(outcome.out.substr(outcome.out.find('{')));
}

TEST_CASE("the oldest and the newest of each debugger dump, list and profile") {
  for (const std::string& name : kOtherDebuggers) {
    const Front front = name.starts_with("gdb") ? Front::kGdb : Front::kLldb;
    const auto debugger = installed(name);
    if (!debugger) continue;
    INFO(*debugger);
    const Scratch scratch;
    RubyHolder holder("io");
    const Outcome dumped = run_in_debugger(
        front, holder.pid(), {"heap dump " + scratch.path("heap.json")}, *debugger)[0];
    REQUIRE_MESSAGE(dumped.exit_code == 0, dumped.out);
    check_holdings(biopsy_json({"heap", "summary", scratch.path("heap.json")}));
    holder.check_undisturbed();

    const Waiting busy(Words{"/usr/bin/ruby"} + waits_rb("busy"));
    const std::string profile = "profile -d 500ms -o " + scratch.path("profile.json");
    const auto outcomes = run_in_debugger(front, busy.pid(), {"fibers --json", profile}, *debugger);
    check_ruby_waits(answer_of(outcomes[0]), busy);
    REQUIRE_MESSAGE(outcomes[1].exit_code == 0, outcomes[1].out);
    check_counter_is_first(Json::parse(read_file(scratch.path("profile.json"))));
  }
}

TEST_CASE("an older gdb is refused in words") {
  const auto gdb = installed("gdb-11/bin/gdb");
  if (!gdb) return;
  const Outcome outcome = run(debugger_words(Front::kGdb, *gdb) + Words{"-batch"});
  CHECK_CONTAINS(outcome.err, "this is gdb 11");
  CHECK(!contains(outcome.err, "Traceback"));
}

}  // namespace
}  // namespace biopsy::test
