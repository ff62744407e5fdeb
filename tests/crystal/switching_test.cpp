#include <doctest/doctest.h>

#include "listing.h"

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
  for (int look = 0; look < 100; ++look) check_consistent(program, program.fibers());
}

}  // namespace
}  // namespace biopsy::test
