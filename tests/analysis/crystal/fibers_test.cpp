#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "listing.h"

namespace biopsy::test {
namespace {

Words sorted(Words words) {
  std::sort(words.begin(), words.end());
  return words;
}

TEST_CASE("the fibers are those that the runtime itself lists") {
  const CrystalProcess program("states");
  const Json answer = program.fibers();
  Words ids;
  for (const Json& fiber : answer["fibers"].items()) ids.push_back(fiber["id"].text());
  CHECK(sorted(ids) == sorted(program.said("fiber ")));
  CHECK(ids.size() > 200);
  CHECK(answer["fibers"].find("name", "finished") == nullptr);
  CHECK(answer["notes"].items().empty());
  CHECK(answer["pause_ms"].number() > 0);
}

TEST_CASE("each fiber has its state and its spawn site") {
  const CrystalProcess program("states");
  Json answer;
  wait_until("the main fiber hogs the thread", [&] {
    answer = program.fibers();
    return user_lines(answer["fibers"].where("name", "hog")).at(0) == program.line("the hogging");
  });
  const auto fiber = [&](const std::string& name) { return answer["fibers"].where("name", name); };

  CHECK(fiber("hog")["state"].text() == "running");
  CHECK(fiber("hog")["thread"].integer() == program.pid());
  CHECK(fiber("hog")["spawned_at"].is_null());
  CHECK(fiber("hog")["error"].is_null());
  CHECK(fiber("woken")["state"].text() == "runnable");
  CHECK(fiber("yielding")["state"].text() == "runnable");
  CHECK(fiber("napping")["state"].text() == "waiting");
  CHECK(fiber("napping")["thread"].is_null());
  CHECK(fiber("napping")["spawned_at"]["line"].integer() == program.line("the spawn of a call"));
  CHECK(fiber("napping")["spawned_at"]["file"].text() == program.source());
  CHECK(fiber("unstarted")["state"].text() == "new");
  CHECK(fiber("unstarted")["stack"].items().empty());
  CHECK(fiber("unstarted")["spawned_at"]["line"].integer() == program.line("the late spawn"));

  CHECK(fiber("bottomless")["stack"].items().size() == 10'000);
  CHECK_CONTAINS(fiber("bottomless")["error"].text(), "deeper than 10,000 frames");
}

TEST_CASE("a parked stack is the one that Crystal's own backtrace gives") {
  const CrystalProcess program("states");
  const Json answer = program.fibers();
  const Json& fiber = answer["fibers"].where("name", "nested");
  CHECK(fiber["error"].is_null());

  // Crystal prints "FILE:LINE:COLUMN in 'METHOD'". The two agree from the caller of the line that
  // printed and parked.
  const std::string printed = program.said("caller ").at(0);
  const auto expected = split(printed, '|');
  const std::vector<Json>& frames = fiber["stack"].items();
  auto frame = std::find_if(frames.begin(), frames.end(),
                            [](const Json& each) { return each["user"].flag(); });
  REQUIRE(frame != frames.end());
  CHECK((*frame)["function"].text() == "Parser(String)#descend");
  size_t level = 1;
  for (++frame; frame != frames.end(); ++frame, ++level) {
    const std::string& function = (*frame)["function"].text();
    CHECK_CONTAINS(std::string(expected.at(level)),
                   fmt::format("{}:{}:{} in '{}'", base_name((*frame)["file"].text()),
                               (*frame)["line"].integer(), (*frame)["column"].integer(),
                               function.substr(function.find('#') + 1)));
  }
  CHECK(level == 9);  // six of descend, the block, Fiber#run and the fiber's entry point
}

TEST_CASE("text and Markdown give equal stacks one row, and keep names as text") {
  const CrystalProcess program("states");
  const std::string crowd = fmt::format("{}:{}", program.source(), program.line("the crowd"));

  const std::string text = biopsy({"fibers", "-p", program.pid_text()}).out;
  CHECK_CONTAINS(text, "It was paused for ");
  CHECK_CONTAINS(text, "200 waiting\nFibers       unnamed (200)\nSpawn site   " + crowd);
  CHECK_CONTAINS(text, "» -> at " + crowd);
  CHECK_CONTAINS(text, "   Channel(Int32)#receive at channel.cr:");
  CHECK_CONTAINS(text, "odd \\x1b[31m|<b>\\n\\xff");
  CHECK(!contains(text, "\x1b"));

  const std::string markdown =
      biopsy({"fibers", "-p", program.pid_text(), "--format", "markdown", "-c", "1"}).out;
  CHECK_CONTAINS(markdown, "| Count | Fibers | Spawn site | Yield stack |\n");
  CHECK_CONTAINS(markdown, "| **200 waiting** | unnamed (200) |");
  CHECK_CONTAINS(markdown, "Not shown: ");
  CHECK(!contains(markdown, "napping"));
}

TEST_CASE("the fiber on whose stack an idle thread waits for events is waiting") {
  Process program({crystal_program("workers"), "idle"});
  program.wait_for("ready");
  wait_until("the main fiber waits", [&] {
    const Json answer = biopsy_json({"fibers", "-p", program.pid_text()});
    const Json& main = answer["fibers"].where("name", "main");
    return main["state"].text() == "waiting" && !main["thread"].is_null();
  });
}

TEST_CASE("a stripped program is still listed, and the answer says what it lacks") {
  const Scratch scratch;
  REQUIRE(run({"strip", crystal_program("workers"), "-o", scratch.path("bare")}).exit_code == 0);
  Process program({scratch.path("bare")});
  program.wait_for("ready");
  const Json answer = biopsy_json({"fibers", "-p", program.pid_text()});
  const Json& worker = answer["fibers"].where("name", "Worker 1");
  CHECK(worker["error"].is_null());
  CHECK(worker["stack"].items().size() > 5);
  CHECK(worker["stack"][0]["line"].is_null());
  CHECK_CONTAINS(answer["notes"][0].text(), "is stripped");
}

TEST_CASE("a program that is not Crystal is refused and carries on") {
  Process program({"cat"});
  program.send("before\n");
  CHECK(program.read_line() == "before");
  const Outcome outcome = biopsy({"fibers", "-p", program.pid_text()});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "Crystal");
  CHECK(program.finish("after\n").exit_code == 0);
}

}  // namespace
}  // namespace biopsy::test
