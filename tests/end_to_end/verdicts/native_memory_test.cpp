#include <list>

#include "support/programs/native.h"

namespace biopsy::test {
namespace {

std::vector<Words> on_each_allocator(const std::function<Words(const std::string& ruby)>& words) {
  std::vector<Words> all{words("/usr/bin/ruby"), kWithJemalloc + words("/usr/bin/ruby")};
  if (const auto musl = installed("musl/ruby/bin/ruby")) all.push_back(words(*musl));
  return all;
}

Words command_on(const Process& target, const Words& command) {
  return Words{build_path("biopsy")} + command +
         Words{"-p", target.pid_text(), "--max-pause", "10s"};
}

TEST_CASE("a native leak is told from fragmentation, on each allocator") {
  std::list<Native> targets;
  std::list<Process> commands;
  for (const Words& words : on_each_allocator([](auto& ruby) { return native_ruby(ruby); })) {
    targets.emplace_back(words).call("calls_for_ever 0");
    commands.emplace_back(command_on(targets.back(), {"heap", "leaks", "-d", "3s", "--json"}));
    targets.emplace_back(words).call("fragment 4000");
    commands.emplace_back(command_on(targets.back(), {"heap", "leaks", "-d", "1s"}));
  }
  for (auto command = commands.begin(); command != commands.end();) {
    const std::string leaking = command++->finish().out;
    INFO(leaking);
    const Json suspect = Json::parse(leaking)["suspects"][0];
    CHECK(suspect["cause"].text() == "leak");
    CHECK(suspect["type"].text() == "malloc");
    CHECK_CONTAINS(suspect["next_step"].text(), "heap track --native");
    const std::string fragmented = command++->finish().out;
    CHECK_MESSAGE(fragmented.starts_with("Fragmentation: "), fragmented);
    CHECK_CONTAINS(fragmented, "No leak found");
  }
}

TEST_CASE("a leak that only fills malloc's free space is found") {
  Native program(native_ruby());
  program.call("fragment 8000");
  program.call("calls_for_ever 0");
  const Json hunt = program.ask({"heap", "leaks", "-d", "2s"});
  CHECK(hunt["suspects"][0]["cause"].text() == "leak");
}

TEST_CASE("a string that fills the room that it has is the suspect, and no library") {
  Native program(native_ruby());
  program.call("fills_a_string 500000000");
  const Json suspects = program.ask({"heap", "leaks", "-d", "4s"})["suspects"];
  REQUIRE(suspects.items().size() == 1);
  CHECK(suspects[0]["holder"].text() == "$log");
}

TEST_CASE("half-empty pages and anonymous mappings are counted apart from malloc") {
  Native program(native_ruby());
  program.call("half_empty_pages 1000000");
  const Json resident =
      program.ask({"heap", "leaks", "-d", "100ms", "--snapshots", "3"})["resident"];
  CHECK(resident["fragmented"].text() == "garbage_and_free");
  CHECK(resident["parts"].where("name", "garbage_and_free")["free_bytes"].number() ==
        within(0.15, 990'000 * 40));

  Native mapping(native_ruby());
  mapping.call("map_pages 10000");
  const Json parts =
      mapping.ask({"heap", "leaks", "-d", "100ms", "--snapshots", "3"})["resident"]["parts"];
  CHECK(parts.where("name", "anonymous")["bytes"].number() == within(0.1, 10'000 * 4096));
}

TEST_CASE("a report says that worker threads have fragmented malloc, and names the remedy") {
  const auto file = shared_file("cases/fragmentation.rb");
  if (!file) return;
  Process program({"/usr/bin/ruby", *file});
  program.wait_for("ready");
  const Json findings =
      Json::parse(output_of(command_on(program, {"report", "-d", "200ms", "--json"})))["findings"];
  CHECK(findings[0]["kind"].text() == "fragmentation");
  CHECK_CONTAINS(findings[0]["details"][1].text(), "MALLOC_ARENA_MAX");
}

}  // namespace
}  // namespace biopsy::test
