#include <doctest/doctest.h>

#include <map>

#include "base/text.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

using Tally = std::map<std::string, int>;

// How many fibers of each name can never wake.
Tally never_waking(const Json& said) {
  Tally tally;
  for (const Json& fiber : said["fibers"].items()) {
    if (fiber["stuck"].is_null() || fiber["stuck"].text() != "never-wakes") continue;
    ++tally[fiber["name"].is_null() ? "unnamed" : fiber["name"].text()];
  }
  return tally;
}

std::string describe(const Tally& tally) {
  std::string text;
  for (const auto& [name, count] : tally) text += std::to_string(count) + " " + name + "; ";
  return text;
}

Json look_at(const Process& program) {
  return biopsy_json({"fibers", "-p", program.pid_text(), "--max-pause", "2s"});
}

Json look_at_core(const Process& program) {
  const Scratch scratch;
  return biopsy_json({"fibers", "--core", program.write_core(scratch.path("core"))});
}

TEST_CASE("the orphan is found in every Crystal build") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    Process program({build.program(), "scene", "1"});
    program.wait_for("ready");
    CHECK(describe(never_waking(look_at(program))) == "1 orphan; ");
  }
}

TEST_CASE("the orphan is found with no copy, in a debugger and in a core") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Process program({build->program(), "scene", "1"});
  program.wait_for("ready");
  for (const Front debugger : kDebuggers) {
    const auto said = run_in_debugger(debugger, program.pid(), {"fibers --json"});
    CHECK(describe(never_waking(Json::parse(said[0].out))) == "1 orphan; ");
  }
  CHECK(describe(never_waking(look_at_core(program))) == "1 orphan; ");
}

TEST_CASE("a Crystal fiber never wakes only if nothing live can reach what it waits on") {
  Process program({crystal_program("orphans")});
  program.wait_for("ready");
  CHECK(describe(never_waking(look_at(program))) ==
        "1 lost after its producer ended; 1 lost ping; 1 lost pong; 50 lost receiver; "
        "1 lost select; 1 lost sender; ");
}

// The kernel adds the page faults of each child that has ended to a count of its parent's.
bool has_had_a_copy(const Process& program) {
  constexpr size_t kFaultsOfChildren = 10;
  const std::string stat = read_file("/proc/" + program.pid_text() + "/stat");
  return split(stat, ' ').at(kFaultsOfChildren) != "0";
}

TEST_CASE("a Crystal process is copied only if a short search leaves some fiber without a waker") {
  const std::map<std::string, std::string> lost{{"none", ""},
                                                {"alone", "1 lost; "},
                                                {"pair", "2 lost; "},
                                                {"lock", "2 lost; "},
                                                {"bound", "1 lost; "}};
  for (const auto& each : lost) {
    INFO(each.first);
    Process program({crystal_program("wakers"), each.first});
    program.wait_for("ready");
    const Json said = look_at(program);
    CHECK(describe(never_waking(said)) == each.second);
    CHECK(said["left_out"]["never_wakes"].is_null());
    CHECK(has_had_a_copy(program) == !each.second.empty());
  }
}

TEST_CASE(
    "where the heap would pause it for too long, the check is left out and the rest is told") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Process program({build->program(), "scene", "10000"});
  program.wait_for("ready");
  const Json whole = biopsy_json({"fibers", "-p", program.pid_text(), "--max-pause", "200ms"});
  CHECK(!never_waking(whole).empty());

  const Json said = biopsy_json({"fibers", "-p", program.pid_text(), "--max-pause", "18ms"});
  CHECK(said["fibers"].items().size() > 10000);
  CHECK(never_waking(said).empty());
  CHECK_CONTAINS(said["left_out"]["never_wakes"].text(), "--max-pause");
}

TEST_CASE("a Ruby thread never wakes only if nothing live can reach it or what it waits on") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    Process program({ruby.executable, source_path("tests/programs/orphans.rb")});
    program.wait_for("ready");
    CHECK(describe(never_waking(look_at(program))) ==
          "1 lost ping; 1 lost pong; 5 lost receiver; 1 lost sender; ");
    CHECK(describe(never_waking(look_at_core(program))) ==
          "1 lost ping; 1 lost pong; 5 lost receiver; 1 lost sender; ");
  }
}

}  // namespace
}  // namespace biopsy::test
