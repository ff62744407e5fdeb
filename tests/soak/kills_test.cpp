#include <doctest/doctest.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "base/duration.h"
#include "support/environment.h"
#include "support/programs/canary.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;

enum class Victims { kCommand, kCommandAndGuardian };

bool has_ended(int pid) {
  const std::string state = status_of(pid, "State");
  return state.empty() || state[0] == 'Z';
}

// Kills dumps of tests/programs/canary.rb, and looks at it after each.
class KillTrial {
 public:
  KillTrial(Victims victims, bool in_place) : victims_(victims), in_place_(in_place) {
    check_canary();
    at_first_ = belongings();
    check_next_dump();
  }

  void run(int kills) {
    for (int round = 0; round < kills; ++round) {
      INFO("round ", round);
      kill_one_dump(round % 3 != 0);
      check_canary();
      // Otherwise what is left ends by itself within seconds, and the next dump must not mind it.
      if (victims_ == Victims::kCommand && !in_place_) REQUIRE(belongings() == at_first_);
      if ((round + 1) % rounds("BIOPSY_SOAK_KILLS_A_DUMP", 1) == 0) check_next_dump();
    }
    wait_until("nothing of ours is left", [&] { return belongings() == at_first_; });
    CHECK(children_of(canary_.pid()).empty());
    check_canary();
    fmt::print(
        "{} kills of the command{}{}: {} inside a stop, {} too late, {} left a copy to "
        "exit by itself\n",
        kills, victims_ == Victims::kCommand ? "" : " and the guardian",
        in_place_ ? ", in place" : "", inside_stop_, too_late_, orphans_);
  }

 private:
  Words dump_command() const {
    Words words{build_path("biopsy"), "heap", "dump",
                output_.path("heap"), "-p",   canary_.pid_text()};
    if (in_place_) words.emplace_back("--in-place");
    return words;
  }

  // While a tracer lets go, the kernel names the parent for an instant, and that is this test.
  int tracer() const {
    const int shown = std::stoi(status_of(canary_.pid(), "TracerPid"));
    return shown == getpid() ? 0 : shown;
  }

  // Threads and descriptors. A copy or its zombie shows as the thread that waits to reap it.
  std::pair<long, long> belongings() const {
    const auto count = [&](const char* folder) {
      const std::filesystem::directory_iterator all("/proc/" + canary_.pid_text() + folder);
      return std::distance(begin(all), end(all));
    };
    return {count("/task"), count("/fd")};
  }

  Duration random_up_to(Duration most) {
    return Duration(std::uniform_int_distribution<Duration::rep>(0, most.count())(random_));
  }

  // Spins, since a stop is shorter than a sleep. Gives the guardian, or 0 if the stop was missed.
  int await_stop(const Process& command) {
    int guardian = 0;
    // In place there are several stops.
    for (auto stops = in_place_ ? 1 + random_() % 4 : 1; stops > 0; --stops) {
      while (guardian != 0 && tracer() != 0) continue;
      while ((guardian = tracer()) == 0) {
        if (has_ended(command.pid())) return 0;
      }
    }
    for (const auto end = Clock::now() + random_up_to(stop_); Clock::now() < end;) continue;
    return guardian;
  }

  int await_any_moment(const Process& command) {
    const timespec nap = as_timespec(random_up_to(quickest_dump_));
    nanosleep(&nap, nullptr);
    const std::vector<int> children = children_of(command.pid());
    return children.empty() ? 0 : children.front();
  }

  void kill_one_dump(bool aim_at_stop) {
    const int signal = std::array{SIGINT, SIGTERM, SIGKILL}[random_() % 3];
    const long threads = belongings().first;
    Process command(dump_command());
    const int guardian = aim_at_stop ? await_stop(command) : await_any_moment(command);
    const bool both = victims_ == Victims::kCommandAndGuardian && guardian != 0;
    if (both) kill(guardian, SIGSTOP);  // so that we can tell where it dies
    const bool was_inside = tracer() != 0;
    kill(command.pid(), signal);
    inside_stop_ += was_inside && tracer() != 0;
    if (both) kill(guardian, SIGKILL);

    // The guardian shares the command's standard error, so this waits for both.
    const Outcome outcome = command.finish();
    if (guardian != 0) wait_until("the guardian ends", [&] { return has_ended(guardian); });
    too_late_ += outcome.exit_code == 0;
    if (both && !in_place_ && belongings().first > threads) ++orphans_;
    for (const std::string& name : output_.names()) {
      CHECK(name == "heap");
      CHECK(biopsy_json({"heap", "summary", output_.path(name)})["skipped_lines"].integer() == 0);
      std::filesystem::remove(output_.path(name));
    }
  }

  void check_canary() {
    REQUIRE_MESSAGE(!has_ended(canary_.pid()), canary_.finish().err);
    REQUIRE(tracer() == 0);
    REQUIRE(status_of(canary_.pid(), "State")[0] != 'T');
    canary_.send("\n");
    REQUIRE(canary_.read_line() == "complaints: []");
  }

  void check_next_dump() {
    const auto start = Clock::now();
    const Outcome outcome = test::run(dump_command());
    quickest_dump_ = std::min(quickest_dump_, Clock::now() - start);
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
    REQUIRE(contains(read_file(output_.path("heap")), R"("name":"Fiddle::Function")"));
    std::filesystem::remove(output_.path("heap"));
  }

  Victims victims_;
  bool in_place_;
  Scratch output_;
  Process canary_{canary_words()};
  std::pair<long, long> at_first_;
  std::mt19937 random_{1};
  Duration stop_ = std::chrono::microseconds(rounds("BIOPSY_SOAK_STOP_MICROSECONDS", 400));
  Duration quickest_dump_ = 1h;
  int inside_stop_ = 0, too_late_ = 0, orphans_ = 0;
};

int kills() {
  return rounds("BIOPSY_SOAK_KILLS", 30);
}

TEST_CASE("killing the command never harms the target") {
  KillTrial(Victims::kCommand, false).run(kills());
}

TEST_CASE("killing the guardian too never harms the target") {
  KillTrial(Victims::kCommandAndGuardian, false).run(kills());
}

TEST_CASE("killing the command in place never harms the target") {
  KillTrial(Victims::kCommand, true).run(kills() / 5);
}

TEST_CASE("killing the guardian too in place never harms the target") {
  KillTrial(Victims::kCommandAndGuardian, true).run(kills() / 5);
}

}  // namespace
}  // namespace biopsy::test
