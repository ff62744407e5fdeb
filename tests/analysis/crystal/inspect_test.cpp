#include "support/command_lines.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

TEST_CASE("Crystal's values read as it inspects them, as far as the build tells their types") {
  for (const std::string name : {"1.6-default", "1.6-debug", "1.21-debug"}) {
    INFO(name);
    const auto build = crystal_build(name);
    if (!build) continue;
    Process program({build->of("stuck_server").program()});
    program.wait_for("port ");
    const auto inspect = [&](const std::string& what) {
      return biopsy_json({"heap", "inspect", what, "-p", program.pid_text()});
    };
    CHECK(inspect("Shop.@@prices")["value"].text() == program.read_line());
    CHECK(inspect("Shop.@@lists")["value"].text() == program.read_line());
    const Json best = inspect("Shop.@@best");
    CHECK(inspect(best["address"].text())["type"].text() == "Customer");
    if (build->kind == "debug") {
      CHECK(best["value"].text() == program.read_line());
      CHECK(inspect("Shop.@@best.@friend.@name")["value"].text() == "\"Bo\"");
    } else {
      CHECK_CONTAINS(best["notes"][0].text(), "--debug");
    }
    check_refused(biopsy({"heap", "inspect", "0x1230", "-p", program.pid_text()}),
                  "no object starts");
  }
}

}  // namespace
}  // namespace biopsy::test
