#include "support/front_ends.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "listing.h"

namespace biopsy::test {
namespace {

TEST_CASE("every front end shows the spinning worker at its yield, and where it was spawned") {
  for (const Front front : kFronts) {
    CAPTURE(name_of(front));
    CrystalProcess program("workers");
    const Outcome outcome = run_in(front, program.pid(), "fibers --json");
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);
    const Json answer = Json::parse(outcome.out);
    for (int number = 1; number <= 10; ++number) {
      const Json& worker = answer["fibers"].where("name", fmt::format("Worker {}", number));
      CHECK(worker["spawned_at"]["file"].text() == program.source());
      CHECK(worker["spawned_at"]["line"].integer() == program.line("# the spawn"));
      CHECK(worker["error"].is_null());
      if (number == 5) continue;
      CHECK(worker["state"].text() == "waiting");
      CHECK(user_lines(worker).at(0) == program.line("# the wait"));
    }
    const Json& spinner = answer["fibers"].where("name", "Worker 5");
    CHECK(user_lines(spinner).at(0) == program.line("# the spin"));
    CHECK(spinner["state"].text().starts_with("runn"));

    const std::string text = run_in(front, program.pid(), "fibers").out;
    const std::string& file = program.source();
    CHECK_CONTAINS(text,
                   fmt::format("Worker 5\nSpawn site   {}:{}", file, program.line("# the spawn")));
    CHECK_CONTAINS(text, fmt::format("» work at {}:{}:7\n", file, program.line("# the spin")));
    CHECK_CONTAINS(text,
                   "9 waiting\nFibers       Worker 1, Worker 2, Worker 3, Worker 4, Worker 6,");

    program.send("still here\n");
    CHECK(program.read_line() == "echo still here");
  }
}

}  // namespace
}  // namespace biopsy::test
