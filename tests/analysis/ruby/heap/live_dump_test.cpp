#include <doctest/doctest.h>
#include <sys/stat.h>

#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

void check_dump(const std::string& file, const Json& said) {
  const Json summary = biopsy_json({"heap", "summary", file});
  check_holdings(summary);
  CHECK(said["objects"].integer() ==
        summary["reachable"]["objects"].integer() + summary["unreachable"]["objects"].integer());
}

TEST_CASE("every front end dumps exactly what the program holds, and the program carries on") {
  for (const std::string state : {"asleep", "four-busy"}) {
    RubyHolder holder(state);
    for (const Front front : kFronts) {
      INFO(state, " in ", name_of(front));
      const Scratch scratch;
      const std::string file = scratch.path("the heap.json");
      const Outcome outcome = run_in(front, holder.pid(), "heap dump '" + file + "' --json");
      REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);

      const Json said = Json::parse(outcome.out);
      CHECK(said["file"].text() == file);
      CHECK(said["method"].text() == "copy");
      CHECK((said["pause_ms"].number() > 0) == (front == Front::kShell));
      check_dump(file, said);
      struct stat status {};
      REQUIRE(stat(file.c_str(), &status) == 0);
      CHECK((status.st_mode & 0777) == 0600);
      CHECK(scratch.names().size() == 1);
      holder.check_undisturbed();
    }
  }
}

TEST_CASE("30 dumps in 30 are exact, of four allocating threads and of an endless sleep") {
  for (const std::string state : {"four-busy", "asleep"}) {
    RubyHolder holder(state);
    const Scratch scratch;
    const std::string file = scratch.path("heap.json");
    for (int round = 0; round < 30; ++round) {
      INFO(state, " round ", round);
      check_dump(file, biopsy_json({"heap", "dump", file, "--force", "-p", holder.pid_text()}));
    }
    holder.check_undisturbed();
  }
}

TEST_CASE("the result is also given as text and as Markdown") {
  const RubyHolder holder("asleep");
  const Scratch scratch;
  const Outcome text = biopsy({"heap", "dump", scratch.path("a"), "-p", holder.pid_text()});
  CHECK_CONTAINS(text.out, "to " + scratch.path("a") + ".\nThe process was paused for ");
  const Outcome markdown = biopsy(
      {"heap", "dump", scratch.path("*b*"), "-p", holder.pid_text(), "--format", "markdown"});
  CHECK_CONTAINS(markdown.out, "\\*b\\*");
}

}  // namespace
}  // namespace biopsy::test
