#include <doctest/doctest.h>

#include <csignal>

#include "listing.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

TEST_CASE("fibers can be picked by name and by id, and their stacks cut") {
  const CrystalProcess workers("workers");
  const auto listed = [&](Words options) {
    options.insert(options.begin(), {"fibers", "-p", workers.pid_text()});
    return biopsy_json(options)["fibers"].items();
  };
  CHECK(listed({"--name", "Worker 1"}).size() == 2);
  CHECK(listed({"--name", "W*[23]"}).size() == 2);
  const Json whole = listed({"Worker 3"}).at(0);
  const std::vector<Json> cut = listed({whole["id"].text(), "--skip", "2", "--depth", "3"});
  REQUIRE(cut.size() == 1);
  CHECK(cut[0]["stack"].items().size() == 3);
  CHECK(cut[0]["stack"][0]["address"].text() == whole["stack"][2]["address"].text());
  CHECK(biopsy({"fibers", "-p", workers.pid_text(), "Worker 11"}).exit_code == 1);
}

TEST_CASE("several looks find the spinner in every front end, and --fail-on says so") {
  CrystalProcess workers("workers");
  for (const Front front : kFronts) {
    INFO(name_of(front));
    const Outcome outcome = run_in(front, workers.pid(), "fibers -d 100ms --stuck");
    CHECK_CONTAINS(outcome.out, "1 spinning.\n");
    CHECK_CONTAINS(outcome.out, "Fibers       Worker 5\n");
    CHECK(!contains(outcome.out, "Worker 6"));
  }
  const Words check{"fibers", "-p", workers.pid_text(), "--fail-on", "stuck", "-d", "100ms"};
  CHECK(biopsy(check).exit_code == 3);
  CHECK(biopsy(Words(check.begin(), check.end() - 2)).exit_code == 0);
  workers.send("still here\n");
  CHECK(workers.read_line() == "echo still here");
}

TEST_CASE("--watch shows how each count changes, until Ctrl-C") {
  Process target({"/usr/bin/ruby", "-e", R"(
    $stdout.sync = true
    puts "ready"
    Thread.new { Thread.current.name = "napper"; sleep } while gets)"});
  target.wait_for("ready");
  Process watch({build_path("biopsy"), "fibers", "--watch=10ms", "-p", target.pid_text()});
  watch.wait_for("  Count");
  for (const std::string count : {"1", "2"}) {
    target.send("\n");
    for (std::string row; !row.starts_with("      " + count + "      +1  sleep");)
      row = watch.read_line();
  }
  CHECK(watch.interrupt().exit_code == 0);
}

TEST_CASE("fibers select gives the debugger a parked fiber, and leaves the program alone") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    CrystalProcess workers("workers", {}, {"--debug"});
    const std::vector<Outcome> said =
        run_in_debugger(debugger, workers.pid(),
                        {"fibers select 'Worker 7'", "bt", "up", "fibers --stuck -d 10ms", "bt",
                         "fibers select 'Worker 3'", "bt"});
    const std::string wait = "workers.cr:" + std::to_string(workers.line("# the wait"));
    CHECK_CONTAINS(said[1].out, wait);
    CHECK_CONTAINS(said[1].out, "number=7");
    CHECK_CONTAINS(said[2].out, "scheduler.cr");
    CHECK(!contains(said[4].out, wait));
    CHECK_CONTAINS(said[6].out, "number=3");
    workers.send("still here\n");  // after a detach with the fiber still selected
    CHECK(workers.read_line() == "echo still here");
  }
}

}  // namespace
}  // namespace biopsy::test
