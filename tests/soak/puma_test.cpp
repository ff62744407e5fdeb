#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>

#include "support/environment.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

TEST_CASE("Puma serving Rails under load loses no request to dumps") {
  if (run({"/usr/bin/ruby", "-e", "gem 'puma'; gem 'railties'; gem 'actionpack'"}).exit_code != 0) {
    skip("Puma and Rails are not installed; scripts/install-packages test installs them");
    return;
  }
  const Scratch scratch;
  Process shop({"env", "RAILS_ENV=production", "/usr/bin/ruby",
                source_path("tests/programs/shop.rb"), scratch.path()});
  Process customers(
      {"/usr/bin/ruby", source_path("tests/programs/customers.rb"), shop.wait_for("port ")});
  customers.wait_for("ready");

  const int dumps = rounds("BIOPSY_SOAK_PUMA_DUMPS", 5);
  const std::string file = scratch.path("heap.json");
  std::vector<double> pauses;
  for (int round = 0; round < dumps; ++round) {
    const Json said = biopsy_json({"heap", "dump", file, "--force", "-p", shop.pid_text()});
    pauses.push_back(said["pause_ms"].number());
  }
  const std::string tally = customers.finish().out;
  REQUIRE_MESSAGE(tally.starts_with("lost []\nanswered "), tally);
  const int answered = std::stoi(tally.substr(tally.rfind(' ')));
  CHECK(answered > dumps);
  CHECK(children_of(shop.pid()).empty());
  CHECK(contains(read_file(file), R"("name":"OrdersController")"));
  std::sort(pauses.begin(), pauses.end());
  fmt::print("{} requests answered across {} dumps; median pause {:.1f} ms, longest {:.1f} ms\n",
             answered, dumps, pauses[pauses.size() / 2], pauses.back());
}

}  // namespace
}  // namespace biopsy::test
