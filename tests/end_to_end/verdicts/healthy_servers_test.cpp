#include <doctest/doctest.h>
#include <fmt/core.h>

#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

void check_no_verdict(const Process& server, size_t least_fibers) {
  for (int look = 0; look < rounds("BIOPSY_SOAK_LOOKS", 5); ++look) {
    for (Words words : {Words{"fibers"}, Words{"fibers", "-d", "300ms"}}) {
      words.insert(words.end(), {"-p", server.pid_text(), "--json", "--max-pause", "2s"});
      const Outcome outcome = biopsy(words);
      INFO(outcome.out, outcome.err);
      REQUIRE(outcome.exit_code == 0);
      const Json said = Json::parse(outcome.out);
      REQUIRE(said["fibers"].items().size() >= least_fibers);
      REQUIRE(said["left_out"]["never_wakes"].is_null());
      REQUIRE(said["deadlocks"].items().empty());
      for (const Json& fiber : said["fibers"].items()) REQUIRE(fiber["stuck"].is_null());
    }
  }
}

void check_idle_and_loaded(const Words& command, size_t least_fibers) {
  Process server(command);
  const std::string port = server.wait_for("port ");
  check_no_verdict(server, least_fibers);

  Process customers({"/usr/bin/ruby", source_path("tests/programs/customers.rb"), port});
  customers.wait_for("ready");
  check_no_verdict(server, least_fibers);
  CHECK_CONTAINS(customers.finish().out, "lost []\nanswered ");
}

bool has_gems(const std::string& script) {
  if (run({"/usr/bin/ruby", "-e", script}).exit_code == 0) return true;
  skip(script + " fails; scripts/install-packages test installs what is missing");
  return false;
}

TEST_CASE("a Crystal HTTP::Server gets no verdict") {
  check_idle_and_loaded({crystal_program("web")}, 5);
}

TEST_CASE("Puma gets no verdict") {
  if (!has_gems("gem 'puma'; gem 'railties'; gem 'actionpack'")) return;
  const Scratch scratch;
  check_idle_and_loaded({"env", "RAILS_ENV=production", "/usr/bin/ruby",
                         source_path("tests/programs/shop.rb"), scratch.path()},
                        3);
}

TEST_CASE("an async reactor gets no verdict") {
  if (!has_gems("gem 'async'")) return;
  check_idle_and_loaded({"/usr/bin/ruby", source_path("tests/programs/reactor.rb")}, 7);
}

}  // namespace
}  // namespace biopsy::test
