#include <doctest/doctest.h>
#include <fmt/core.h>

#include "support/environment.h"
#include "support/programs/traced.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

TEST_CASE("Crystal's tracing is flipped again and again, and the busy target works on") {
  const int flips = rounds("BIOPSY_SOAK_FLIPS", 4);
  for (const CrystalBuild& build : tracing_builds()) {
    const Scratch scratch;
    const std::string own = scratch.path("own");
    Traced program(build.program(), {"garbage", "brief"}, {"CRYSTAL_TRACE_FILE=" + own});
    for (int flip = 0; flip < flips; ++flip) {
      INFO(build.name(), ", flip ", flip);
      program.json(
          {"on", flip % 2 == 0 ? "sched" : "sched,gc", "--to", scratch.path("trace"), "--force"});
      program.wait_for_turns(1);
      program.json({"off"});
      REQUIRE(program.sections() == 0);
      REQUIRE(contains(read_file(scratch.path("trace")), "\nsched.resume "));
      program.wait_until_restored();
    }
    program.wait_for_turns(3);
    const Outcome outcome = program.process().finish();
    CHECK(outcome.exit_code == 0);
    CHECK(outcome.err.empty());
    fmt::print("{}: {} flips, after which {} bytes of late lines went to its own trace\n",
               build.name(), flips, read_file(own).size());
  }
}

}  // namespace
}  // namespace biopsy::test
