#include <map>

#include "scene.h"

namespace biopsy::test {
namespace {

std::string detail_of(const Json& fiber) {
  const Json& detail = fiber["waits_on"]["detail"];
  return detail.is_null() ? "" : detail.text();
}

// The verdict of each stuck fiber, by its name.
std::map<std::string, std::string> verdicts_of(const Json& listing) {
  std::map<std::string, std::string> verdicts;
  for (const Json& fiber : listing["fibers"].items()) {
    if (fiber["stuck"].is_null()) continue;
    verdicts[fiber[fiber["name"].is_null() ? "id" : "name"].text()] = fiber["stuck"].text();
  }
  return verdicts;
}

void check_waits(const Scene& scene, const Json& fibers) {
  const std::pair<const char*, std::string> kinds[] = {
      {"cycle-a", "mutex"}, {"cycle-b", "mutex"},   {"orphan", "queue"},
      {"full", "queue"},    {"socket", "io"},       {"condition", "condition"},
      {"select", "select"}, {"sleeper-0", "sleep"}, {"joiner", "join"},
      {"resumer", "resume"}};
  for (const auto& kind : kinds) {
    CHECK_MESSAGE(fibers.where("name", kind.first)["waits_on"]["kind"].text() == kind.second,
                  std::string(kind.first));
  }
  const auto named = [&](const char* name) -> const Json& { return fibers.where("name", name); };
  const Json& own = scene.own();
  CHECK(named("held")["waits_on"]["address"].text() == own["objects"]["held"].text());
  CHECK(named("condition")["waits_on"]["address"].text() == own["objects"]["condition"].text());
  CHECK(named("joiner")["waits_on"]["address"].text() == scene.id_of("long"));
  CHECK(named("resumer")["waits_on"]["address"].text() == scene.id_of("resumer"));
  CHECK_CONTAINS(detail_of(named("held")), "pop, 0 items");
  CHECK_CONTAINS(detail_of(named("full")), "push, 2 of 2 items");
  CHECK_CONTAINS(detail_of(named("socket")), "fd " + std::to_string(own["socket"].integer()));
  CHECK_CONTAINS(detail_of(named("select")), "fd " + std::to_string(own["server"].integer()));
  CHECK(!contains(detail_of(named("rescuer")), "left"));
}

void check_live(const Scene& scene) {
  const Json listing = scene.fibers({"-d", "300ms"});
  const Json& fibers = listing["fibers"];
  check_waits(scene, fibers);
  CHECK_CONTAINS(detail_of(fibers.where("name", "socket")), "127.0.0.1");
  // They sleep for 16m 40s.
  CHECK_CONTAINS(detail_of(fibers.where("name", "sleeper-0")), "16m");
  CHECK_CONTAINS(detail_of(fibers.where("name", "timed-condition")), "16m");

  auto verdicts = verdicts_of(listing);
  CHECK(verdicts["cycle-a"] == "deadlock");
  CHECK(verdicts["cycle-b"] == "deadlock");
  CHECK(verdicts["spinner"] == "spinning");
  verdicts.erase("orphan");
  CHECK(verdicts.size() == 3);
}

TEST_CASE("each wait is named, and only the stuck have a verdict") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    check_live(Scene({ruby.executable}));
    if (ruby.version >= "3.3" && ruby.version != "debian") {
      INFO("M:N");
      check_live(Scene({"env", "RUBY_MN_THREADS=1", ruby.executable}));
    }
  }
}

TEST_CASE("a core gives the same stacks, waits and deadlock as the process") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Scene scene(with_small_core(ruby));
    const Scratch scratch;
    const std::string core = scene.write_core(scratch.path("core"));
    const Json listing = biopsy_json({"fibers", "--core", core});
    scene.check_stacks(listing);
    check_waits(scene, listing["fibers"]);
    const auto verdicts = verdicts_of(listing);
    CHECK(verdicts ==
          verdicts_of(biopsy_json({"fibers", "-p", scene.pid_text(), "--max-pause", "1m"})));
    CHECK(verdicts.at("cycle-a") == "deadlock");
    CHECK(verdicts.at("cycle-b") == "deadlock");
  }
}

TEST_CASE("waits under a fiber scheduler and in another Ractor are named, and are not stuck") {
  const std::string source = source_path("tests/programs/scheduled.rb");
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;
    INFO(ruby.version);
    Process program({ruby.executable, source});
    const std::string descriptor = program.wait_for("ready ");
    Json listing;
    const auto spawned_at = [&](const std::string& marker) -> const Json* {
      for (const Json& fiber : listing["fibers"].items()) {
        const Json& site = fiber["spawned_at"];
        if (!site.is_null() && site["line"].integer() == line_of(source, marker)) return &fiber;
      }
      return nullptr;
    };
    wait_until("the Ractor waits", [&] {
      listing = biopsy_json({"fibers", "-p", program.pid_text()});
      const Json* fiber = spawned_at("# receives");
      return fiber != nullptr && (*fiber)["state"].text() == "waiting";
    });
    const auto wait_at = [&](const std::string& marker) -> const Json& {
      REQUIRE(spawned_at(marker) != nullptr);
      return (*spawned_at(marker))["waits_on"];
    };
    CHECK(wait_at("# holds the lock")["kind"].text() == "sleep");
    CHECK(wait_at("# wants the lock")["kind"].text() == "mutex");
    CHECK(wait_at("# pops")["kind"].text() == "queue");
    CHECK_CONTAINS(wait_at("# reads")["detail"].text(), "fd " + descriptor);
    CHECK(verdicts_of(listing).empty());
  }
}

}  // namespace
}  // namespace biopsy::test
