// What is left in a target after each command that attaches, whether it ends or is killed.

#include <csignal>
#include <filesystem>
#include <map>
#include <random>
#include <thread>

#include "base/duration.h"
#include "base/text.h"
#include "limited.h"
#include "support/belongings.h"

namespace biopsy::test {
namespace {

class Comparison {
 public:
  // The program echoes `probe` as `echo`, and prints nothing else.
  Comparison(const Words& program, std::string probe, std::string echo)
      : target_(program), probe_(std::move(probe)), echo_(std::move(echo)) {
    target_.wait_for("ready");
    check_output();
    // A thread that Crystal's collector has stopped keeps its handler's mask until it runs again.
    wait_until("no thread is in that handler", [&] {
      before_.emplace(target_.pid());
      return !contains(before_->description, "blocks fffffffe7ffbba99");
    });
  }

  void run(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) time_[line] = run_whole(line);
    const uint64_t mapped = Belongings(target_.pid()).mapped_bytes;
    CHECK(mapped < before_->mapped_bytes + (1 << 20));
    fmt::print("{} KiB stay mapped\n", (mapped - before_->mapped_bytes) >> 10);
    most_mapped_ = mapped;
    for (const std::string& line : lines) {
      for (int round = rounds("BIOPSY_SOAK_TRACES", 2); round > 0; --round) run_killed(line);
    }
    for (const std::string& line : lines) run_whole(line);
    const Outcome end = target_.finish();
    CHECK(end.out == "");
    CHECK(end.err == "");
  }

 private:
  Words words_of(const std::string& line) const {
    Words words{"env", "-C", scratch_.path(), build_path("biopsy")};
    for (const std::string_view word : split(line, ' ')) words.emplace_back(word);
    if (!contains(line, "--in-place")) words = words + Words{"--max-pause", "1m"};
    return words + Words{"--force", "-p", target_.pid_text()};
  }

  Duration run_whole(const std::string& line) {
    INFO(line);
    const auto start = Clock::now();
    output_of(words_of(line));
    const Duration time = Clock::now() - start;
    compare(line);
    return time;
  }

  void run_killed(const std::string& line) {
    const Duration delay(std::uniform_int_distribution<int64_t>(0, time_[line].count())(random_));
    INFO(line, ", killed after ", format_duration(delay));
    Process command(words_of(line));
    std::this_thread::sleep_for(delay);
    kill(command.pid(), SIGKILL);
    command.finish();
    compare(line);
  }

  // Hooks that were abandoned go when their lease ends.
  void compare(const std::string& line) {
    if (line.starts_with("tracing on")) output_of(words_of("tracing off"));
    std::optional<Belongings> now;
    try {
      wait_until("it is as it was", [&] {
        check_output();
        now.emplace(target_.pid());
        return now->description == before_->description && now->mapped_bytes <= most_mapped_;
      });
    } catch (const std::runtime_error& error) {
      REQUIRE_MESSAGE(now, error.what());
      REQUIRE(now->description == before_->description);
      REQUIRE(now->mapped_bytes <= most_mapped_);
      throw;
    }
  }

  void check_output() {
    target_.send(probe_ + "\n");
    REQUIRE(target_.read_line() == echo_);
  }

  Scratch scratch_;
  Process target_;
  std::string probe_, echo_;
  std::optional<Belongings> before_;
  uint64_t most_mapped_ = UINT64_MAX;
  std::map<std::string, Duration> time_;
  std::mt19937 random_{1};
};

const std::vector<std::string> kOnBoth{
    "heap dump heap.json",     "heap summary",     "heap types --in-place",
    "heap leaks -d 100ms",     "fibers -d 100ms",  "doctor",
    "tracing record -d 100ms", "profile -d 100ms", "watch -d 100ms",
    "report -d 100ms",         "heap malloc",      "heap track --native -d 100ms"};

TEST_CASE("tracing off gives the memory of the sites back") {
  Limited target(limited_ruby(0, "nothing"));
  REQUIRE(target.inspect({}, {"tracing", "on", "--max-pause", "1m"}).exit_code == 0);
  target.work("hoard");
  target.work("nothing");  // or it would go on hoarding
  const uint64_t traced = target.bytes("RssAnon");
  REQUIRE(target.inspect({}, {"tracing", "off", "--max-pause", "1m"}).exit_code == 0);
  // A site is a struct of 72 bytes or more, beside its row in a table.
  CHECK(target.bytes("RssAnon") < traced - 300'000 * 64);
}

TEST_CASE("a Ruby is left as it was") {
  Comparison({"/usr/bin/ruby", source_path("tests/programs/steady.rb")}, "echo", "echo")
      .run(kOnBoth + Words{"heap trim", "tracing on", "profile --exact -d 100ms",
                           "watch -d 100ms --time step"});
}

TEST_CASE("a Crystal with several threads is left as it was") {
  const auto build = crystal_build("1.14-tracing-mt");
  if (!build) return;
  Comparison({build->of("steady").program()}, "echo", "echo")
      .run(kOnBoth + Words{"tracing on sched --to trace.log", "heap track -d 100ms"});
}

}  // namespace
}  // namespace biopsy::test
