#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

TEST_CASE("a parked fiber's own time goes to what it waits in, and not to the scheduler") {
  for (const char* name : {"1.6-default", "1.6-stripped", "1.14-default", "1.21-release"}) {
    CAPTURE(name);
    const std::optional<CrystalBuild> build = crystal_build(name);
    if (!build) continue;
    Process target({build->of("hotspots").program(), "dozing", "600000", "3"});
    target.wait_for("ready");

    // Once the dozer has the thread, the main fiber waits for it in Channel(Nil)#receive.
    std::string innermost;
    wait_until("the main fiber is seen parked", [&] {
      const Json report = biopsy_json(
          {"profile", "-p", target.pid_text(), "--parked", "-d", "200ms", "--by", "fiber"});
      innermost.clear();
      bool has_seen_dozer = false;
      for (const Json& group : report["groups"].items()) {
        has_seen_dozer = has_seen_dozer || group["name"].text() == "fiber dozer";
        if (group["name"].text() != "fiber main") continue;
        for (const Json& row : group["functions"].items()) {
          if (row["self"].number() < group["total"].number()) continue;
          innermost = row["function"].text();
        }
      }
      return has_seen_dozer && !innermost.empty();
    });
    CHECK_CONTAINS(innermost, build->is_stripped() ? "Channel(Nil)" : "receive");
  }
}

}  // namespace
}  // namespace biopsy::test
