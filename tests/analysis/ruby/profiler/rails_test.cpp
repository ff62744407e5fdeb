#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

TEST_CASE("the shares of Rails's gems agree with stackprof's") {
  const Scratch root;
  Process rails({"/usr/bin/ruby", source_path("tests/programs/request_loop.rb"), root.path()});
  rails.wait_for("ready");

  // Both are estimates, whose noise falls as rounds are added up. A bias would stay.
  constexpr int kMostRounds = 20;
  std::map<std::pair<std::string, std::string>, double> ours;
  double samples = 0;
  double widest_gap = 100;
  std::string table;
  for (int round = 0; round < kMostRounds && (round < 2 || widest_gap > 5); ++round) {
    const Json profile = biopsy_json({"profile", "-p", rails.pid_text(), "-d", "1s", "--rate",
                                      "2000", "--without-gc", "--count", "100"});
    samples += profile["total"].number();
    rails.send("1\n");
    const Json theirs = Json::parse(rails.wait_for("stackprof "));
    REQUIRE(theirs["gems"].find("gem", "actionpack") != nullptr);

    widest_gap = 0;
    table.clear();
    for (const Json& gem : theirs["gems"].items()) {
      const std::string& name = gem["gem"].text();
      const Json* package = profile["packages"].find("package", name);
      for (const std::string column : {"self", "total"}) {
        double& sum = ours[{name, column}];
        if (package != nullptr) sum += (*package)[column].number();
        const double share = 100 * sum / samples;
        const double expected = 100 * gem[column].number() / theirs["samples"].number();
        widest_gap = std::max(widest_gap, std::abs(share - expected));
        table += name + " " + column + ": " + std::to_string(share) + ", stackprof " +
                 std::to_string(expected) + "\n";
      }
    }
  }
  CHECK_MESSAGE(widest_gap <= 5, table);
}

}  // namespace
}  // namespace biopsy::test
