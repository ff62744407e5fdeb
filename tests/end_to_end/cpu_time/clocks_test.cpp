#include <fmt/core.h>

#include <array>
#include <cmath>

#include "support/answers.h"
#include "support/programs/scenes.h"

namespace biopsy::test {
namespace {

// From 1,500 samples, a share is within 3.9 points at three standard deviations.
constexpr double kMostPoints = 5;

class Clocked : public Process {
 public:
  Clocked(const std::string& ruby, const std::string& scene)
      : Process(plain("clocks", scene, ruby)) {
    wait_for("ready");
  }

  // In milliseconds: of the whole process, and of each of its two methods.
  std::array<double, 3> clocks() {
    send("clocks\n");
    const Json said = Json::parse(read_line());
    return {said[0].number(), said[1].number(), said[2].number()};
  }
};

void check_against_clocks(const std::string& ruby, const std::string& scene,
                          const std::string& time) {
  INFO(ruby, " ", scene);
  Clocked program(ruby, scene);
  const auto before = program.clocks();
  const Json said =
      biopsy_json({"profile", "-p", program.pid_text(), "-d", time, "--rate", "1000"});
  const auto after = program.clocks();

  const double ratio = said["total"].number() * said["period_ms"].number() / (after[0] - before[0]);
  const double first = total_of(said, "Object#first_half");
  const double share = 100 * first / (first + total_of(said, "Object#second_half"));
  const double own = 100 * (after[1] - before[1]) / (after[1] - before[1] + after[2] - before[2]);
  fmt::print("{}: {:.3f} of the kernel's count; {:.1f}% against its own {:.1f}%\n", scene, ratio,
             share, own);
  CHECK(std::abs(ratio - 1) < 0.1);
  CHECK(std::abs(share - own) < kMostPoints);
  CHECK(total_of(said, "Object#blocking_query") < 0.05 * said["total"].number());
}

TEST_CASE("a CPU profile agrees with the kernel's clocks and the program's") {
  for (const char* scene : {"blocking", "without-gvl"})
    check_against_clocks("/usr/bin/ruby", scene, "4s");
}

TEST_CASE("the same beside four busy loops") {
  std::list<Process> loops;
  while (loops.size() < 4) loops.emplace_back(Words{"sh", "-c", "while :; do :; done"});
  check_against_clocks(rubies().back().executable, "reading-the-clock", "8s");
  if (rounds("BIOPSY_SOAK_SCENES", 0) == 0) return;
  for (const char* scene : {"blocking", "without-gvl"})
    check_against_clocks("/usr/bin/ruby", scene, "10s");
}

TEST_CASE("the time of a thread that is not Ruby's is in the total, under its own name") {
  Clocked program("/usr/bin/ruby", "native-thread");
  const Json said = biopsy_json({"profile", "-p", program.pid_text(), "-d", "500ms"});
  CHECK(total_of(said, "(native threads, or work too brief to sample)") >
        0.9 * said["total"].number());
  CHECK(said["total"].number() > 0);
}

TEST_CASE("a profile that could read nothing fails with the cause, however short it is") {
  // A Ruby of an unknown release: no table has its series, and it has no debug information.
  Process program({"/usr/bin/ruby", "-rfiddle", "-e", R"(
    File.open("/proc/self/mem", "r+b") { |memory| memory.pwrite("9", Fiddle.dlopen(nil)["ruby_version"]) }
    puts :ready; $stdout.flush; loop {})"});
  program.wait_for("ready");
  const Outcome outcome = biopsy({"profile", "-p", program.pid_text(), "-d", "100ms"});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "cannot read the threads of Ruby 9.1");
}

}  // namespace
}  // namespace biopsy::test
