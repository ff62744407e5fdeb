#include <doctest/doctest.h>

#include <set>

#include "base/text.h"
#include "stuck_process.h"

namespace biopsy::test {
namespace {

Json fibers_of(const CrystalBuild& build, Words words) {
  words.insert(words.begin(), "fibers");
  if (build.is_stripped()) words.insert(words.end(), {"--symbols", build.unstripped()});
  return biopsy_json(words);
}

std::string verdicts_in(const Json& answer) {
  std::set<std::string> found;
  for (const Json& fiber : answer["fibers"].items()) {
    if (!fiber["stuck"].is_null()) found.insert(fiber["name"].text() + " " + fiber["stuck"].text());
  }
  return join(Words(found.begin(), found.end()), ", ");
}

void wait_for_deadlock(const StuckProcess& program) {
  wait_until("both fibers wait for a lock", [&] {
    const FiberSnapshot snapshot = program.look();
    const auto locks = [&](const std::string& name) {
      const std::optional<Wait>& wait = fiber_named(snapshot, name).wait;
      return wait && wait->kind == Wait::Kind::kMutex;
    };
    return locks("left") && locks("right") && locks("locker");
  });
}

// The wait and the frames of each of the program's fibers that stays where it is, by its id.
std::map<std::string, std::string> parked_in(const Json& answer) {
  std::map<std::string, std::string> parked;
  for (const Json& fiber : answer["fibers"].items()) {
    const std::string name = fiber["name"].is_null() ? "" : fiber["name"].text();
    if (!kParkedForGood.contains(name) || !fiber["thread"].is_null()) continue;
    std::string& text = parked[fiber["id"].text()] = name + " " + fiber["waits_on"]["kind"].text();
    for (const Json& frame : fiber["stack"].items()) text += " " + frame["address"].text();
  }
  return parked;
}

TEST_CASE("every build gets exactly the verdicts of its scene") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    const StuckProcess program(build, {"scene"});
    wait_for_deadlock(program);
    CHECK(verdicts_in(fibers_of(build, {"-p", program.pid_text(), "-d", "200ms"})) ==
          "left deadlock, orphan never-wakes, right deadlock, spinner spinning");
  }
}

TEST_CASE("a hog is found and a healthy program is left alone") {
  for (const CrystalBuild& build : crystal_builds()) {
    if (build.kind != "default" && build.kind != "release-stripped" && build.kind != "mt") continue;
    INFO(build.name());
    for (const auto& [scene, verdicts] : {std::pair{"hog", "hog hogging"}, {"healthy", ""}}) {
      const StuckProcess program(build, {scene});
      CHECK(verdicts_in(biopsy_json({"fibers", "-p", program.pid_text(), "-d", "100ms"})) ==
            verdicts);
    }
  }
}

TEST_CASE("a core of every build has the stacks, waits and verdicts that the process had") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    const StuckProcess program(build, {"scene", "2"});
    wait_for_deadlock(program);
    const auto live = parked_in(fibers_of(build, {"-p", program.pid_text()}));
    const Scratch scratch;
    const Json answer = fibers_of(build, {"--core", program.write_core(scratch.path("core"))});
    CHECK(verdicts_in(answer) == "left deadlock, orphan never-wakes, right deadlock");
    CHECK(live.size() >= 10);
    const auto dead = parked_in(answer);
    for (const auto& [id, text] : live) CHECK(dead.at(id) == text);
  }
}

}  // namespace
}  // namespace biopsy::test
