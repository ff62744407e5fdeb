#include <doctest/doctest.h>

#include <csignal>
#include <list>
#include <random>
#include <thread>

#include "support/programs/untraced_ruby.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

Words flip_words(const UntracedRuby& target, int round) {
  Words words{build_path("biopsy"), "tracing", round % 2 == 0 ? "on" : "off", "-p",
              target.pid_text()};
  if (round % 4 == 2) words.insert(words.end(), {"--for", "1h", "--max-size", "4G"});
  return words;
}

// A flip mostly waits for the busy thread's time slice, so all Rubies are flipped at once.
void flip_all(const std::list<UntracedRuby>& targets, int round) {
  std::list<Process> commands;
  for (const UntracedRuby& target : targets) commands.emplace_back(flip_words(target, round));
  for (Process& command : commands) {
    const Outcome outcome = command.finish();
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  }
}

std::string code_mappings(const std::list<UntracedRuby>& targets) {
  Words words{"grep", " r-xp "};
  for (const UntracedRuby& target : targets)
    words.push_back("/proc/" + target.pid_text() + "/maps");
  return run(words).out;
}

void check_unharmed(UntracedRuby& target) {
  CHECK(!target.is_tracing());
  const std::string progress = target.evaluate("$rounds");
  wait_until("it works on", [&] { return target.evaluate("$rounds") != progress; });
  wait_until("our threads end", [&] { return target.evaluate("Thread.list.size") == "2"; });
  CHECK(target.evaluate("GC.start; ObjectSpace.each_object(Thread).count < 20") == "true");
  const Outcome outcome = target.finish();
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.err == "");
}

TEST_CASE("flipping allocation tracing does no harm to any busy Ruby") {
  std::list<UntracedRuby> targets;
  for (const Runtime& ruby : rubies()) targets.emplace_back(ruby.executable).evaluate("busy");
  flip_all(targets, 0);
  const std::string mappings = code_mappings(targets);
  const int last = rounds("BIOPSY_SOAK_FLIPS", 3) | 1;  // an odd round is an off
  for (int round = 1; round <= last; ++round) flip_all(targets, round);
  CHECK(code_mappings(targets) == mappings);
  for (UntracedRuby& target : targets) check_unharmed(target);
}

TEST_CASE("a flip that is killed at any moment leaves a Ruby that can be flipped") {
  UntracedRuby target;
  target.evaluate("busy");
  std::mt19937 random(7);
  for (int round = 0; round < rounds("BIOPSY_SOAK_FLIPS", 6) / 5 + 1; ++round) {
    Process killed(flip_words(target, 0));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
    kill(killed.pid(), SIGKILL);
    killed.finish();
    REQUIRE(target.tracing({"on"}).exit_code == 0);
    REQUIRE(target.tracing({"off"}).exit_code == 0);
    CHECK(!target.is_tracing());
  }
  check_unharmed(target);
}

}  // namespace
}  // namespace biopsy::test
