#include <doctest/doctest.h>

#include "listing.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

// Whichever instruction the program was stopped at, each stack must be whole and its own fiber's.
void check_consistent(const CrystalProcess& program, const Json& answer) {
  CHECK(answer["notes"].items().empty());
  int running = 0;
  for (const Json& fiber : answer["fibers"].items()) {
    REQUIRE_MESSAGE(fiber["error"].is_null(), fiber["error"].text());
    if (fiber["state"].text() == "running") ++running;
  }
  CHECK(running <= 1);  // none while a finished fiber leaves its stack
  for (const std::string name : {"ping", "pong"}) {
    const Json& fiber = answer["fibers"].where("name", name);
    const std::vector<Json>& stack = fiber["stack"].items();
    REQUIRE(stack.size() >= 3);
    CHECK(stack.end()[-2]["function"].text() == "Fiber#run");
    CHECK(stack.end()[-3]["function"].text() == "->");
    CHECK(fiber["spawned_at"]["line"].integer() == program.line("Fiber.new(\"" + name));
  }
}

TEST_CASE("a program that never stops switching and spawning is read right every time") {
  const CrystalProcess program("switching", {"with spawns"});
  for (int look = 0; look < 40; ++look) check_consistent(program, program.fibers());
}

TEST_CASE("both fibers are right at every instruction of a context switch") {
  const CrystalProcess program("switching");
  wait_until("pong has parked in its loop", [&] {
    const Json pong = program.fibers()["fibers"].where("name", "pong");
    return pong["thread"].is_null() && user_lines(pong).back() == program.line("in pong");
  });
  Words lines;
  for (int step = 0; step < 400; ++step) lines.insert(lines.end(), {"stepi", "fibers --json"});
  const std::vector<Outcome> outcomes = run_in_debugger(Front::kGdb, program.pid(), lines);

  int switches = 0;
  std::string running;
  for (size_t index = 1; index < outcomes.size(); index += 2) {
    CAPTURE(outcomes[index - 1].out);
    const Json answer = Json::parse(outcomes[index].out);
    check_consistent(program, answer);
    for (const std::string name : {"ping", "pong"}) {
      const std::vector<Json>& stack = answer["fibers"].where("name", name)["stack"].items();
      if (stack.size() > 3) CHECK(stack.end()[-3]["line"].integer() == program.line("in " + name));
    }
    const std::string now = answer["fibers"].where("state", "running")["name"].text();
    if (!running.empty() && now != running) ++switches;
    running = now;
  }
  CHECK(switches >= 2);  // so a whole switch was stepped through
}

}  // namespace
}  // namespace biopsy::test
