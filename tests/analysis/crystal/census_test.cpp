#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

// tests/programs/census.cr, once it has said what it holds.
struct Census {
  Process program;
  std::map<std::string, int64_t> counts;  // by type
  int64_t bytes_in_use = 0;               // by GC.stats

  explicit Census(const CrystalBuild& build) : Census(build.of("census").program()) {}

  explicit Census(const std::string& executable) : program({executable}) {
    while (counts.size() < 10) {
      const std::string line = program.wait_for("count ");
      counts[line.substr(line.find(' ') + 1)] = std::stoll(line);
    }
    bytes_in_use = std::stoll(program.wait_for("heap_size "));
    bytes_in_use -= std::stoll(program.wait_for("free_bytes "));
    program.wait_for("ready");
  }

  Json ask(const std::string& command, const Words& more = {}) const {
    Words words{"heap", command, "-p", program.pid_text()};
    words.insert(words.end(), more.begin(), more.end());
    return biopsy_json(words);
  }

  Json path_to_first(const Words& filter) const {
    return ask("path", {ask("find", filter)["objects"][0]["address"].text()})["path"];
  }

  void check_counts(const Json& summary) const {
    for (const auto& count : counts) {
      CAPTURE(count.first);
      const Json* row = summary["by_type"].find("type", count.first);
      CHECK((row != nullptr ? (*row)["objects"].integer() : 0) == count.second);
    }
  }
};

// Each version and each kind once, or with BIOPSY_SOAK_BUILDS=1 every kind of every version.
std::vector<CrystalBuild> census_builds() {
  const Words few{"1.6-default", "1.6-static", "1.14-mt", "1.21-default", "1.21-release"};
  std::vector<CrystalBuild> builds = crystal_builds();
  std::erase_if(builds, [&](const CrystalBuild& build) {
    return build.is_stripped() || (rounds("BIOPSY_SOAK_BUILDS", 0) == 0 &&
                                   std::count(few.begin(), few.end(), build.name()) == 0);
  });
  return builds;
}

TEST_CASE("a Crystal heap's types are counted exactly, and its leak is traced to a variable") {
  for (const CrystalBuild& build : census_builds()) {
    CAPTURE(build.name());
    const Census census(build);
    const Json summary = census.ask("summary");
    census.check_counts(summary);
    CHECK(summary["by_type"].where("type", "Array(Int32) buffer")["objects"].integer() == 80);
    CHECK(summary["by_type"].where("type", "closure")["objects"].integer() >= 40);
    CHECK(census.ask("find", {"--string", "toy"})["objects"].items().empty());

    // GC.stats counts whole blocks, so it has their free slots too.
    const int64_t bytes =
        summary["reachable"]["bytes"].integer() + summary["unreachable"]["bytes"].integer();
    CHECK(bytes <= census.bytes_in_use);
    CHECK(bytes + summary["slack_bytes"].integer() ==
          doctest::Approx(census.bytes_in_use).epsilon(0.01));

    const Json& top = summary["top_retainers"][0];
    CHECK(top["type"].text() == "Array(String)");
    CHECK(top["label"].text() == "1,000 items");
    CHECK(top["retained_bytes"].integer() > 3'400'000);
    CHECK(top["retained_bytes"].integer() < 4'000'000);
    const Json path = census.ask("path", {top["address"].text()})["path"];
    REQUIRE(path.items().size() == 2);
    CHECK(path[1]["label"].text() == "Logger.@@values");
    CHECK(!path[1]["conservative"].flag());

    const Json secret = census.path_to_first({"--type", "Secret"});
    CHECK(secret.items().back()["label"].text() == "fiber \"worker 3\"");
    CHECK(secret.items().back()["conservative"].flag());
  }
}

TEST_CASE("references are named by field, and are no guesses, where there is debug info") {
  const auto build = crystal_build("1.6-debug");
  if (!build) return;
  const Census census(*build);
  census.check_counts(census.ask("summary"));
  for (const auto& [text, expected] :
       {std::pair{"name 1200",
                  "String @name User Hash(String, User) buffer @entries Hash(String, User) ROOT"},
        std::pair{"only a slice",
                  "String Array(Slice(UInt8)) buffer @buffer Array(Slice(UInt8)) ROOT"}}) {
    const Json path = census.path_to_first({"--string", text});
    Words steps;
    for (const Json& step : path.items()) {
      steps.push_back(step["type"].text());
      if (!step["via"].is_null()) steps.push_back(step["via"].text());
      CHECK(!step["conservative"].flag());
    }
    CHECK(join(steps, " ") == expected);
  }
}

TEST_CASE("a core gives the counts of the live heap") {
  const Census census(crystal_build("1.6-default").value());
  const Scratch scratch;
  const std::string core = census.program.write_core(scratch.path("core"));
  census.check_counts(biopsy_json({"heap", "summary", "--core", core}));
}

TEST_CASE("types without names are shown by id, until --symbols names them") {
  // A dynamic executable keeps its names through strip.
  const std::string unstripped = crystal_build("1.6-static").value().of("census").program();
  const Scratch scratch;
  REQUIRE(run({"strip", "-o", scratch.path("census"), unstripped}).exit_code == 0);
  const Census census(scratch.path("census"));
  const Outcome bare = biopsy({"heap", "types", "--json", "-p", census.program.pid_text()});
  CHECK_CONTAINS(bare.err, "--symbols");
  const Json types = Json::parse(bare.out)["types"];
  CHECK(std::any_of(types.items().begin(), types.items().end(), [&](const Json& row) {
    return row["type"].text().starts_with("type ") &&
           row["objects"].integer() == census.counts.at("Order::Line");
  }));
  census.check_counts(census.ask("summary", {"--symbols", unstripped}));
}

}  // namespace
}  // namespace biopsy::test
