#include <doctest/doctest.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "attach/procfs/proc.h"
#include "attach/targets/ptrace_target.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/allocating.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"
#include "target/symbols/loaded_image.h"
#include "target/symbols/modules.h"

namespace biopsy::test {
namespace {

enum class Ending { kByItself, kCommandKilled, kBothKilled };

// Starts and stops tracking of four threads that check their own work.
class TrackingTrial {
 public:
  explicit TrackingTrial(const CrystalBuild& build) : program_(build) {
    program_.obey("work 4");
    program_.wait_for_progress();
    const std::vector<LoadedImage> images = LoadedImage::all_in(target_);
    for (const char* name : {"GC_malloc", "GC_malloc_atomic", "GC_realloc"}) {
      const auto slot = images.front().import_slot(name);
      places_.push_back(slot ? *slot : *Modules(target_).executable()->find_symbol(name));
    }
    original_ = hooked_places();
  }

  // The kill comes either at any moment, or soon after the hooks have gone in.
  void run_cycle(Ending ending, bool every, bool once_hooked) {
    Words words{build_path("biopsy"), "heap", "track", "-p", program_.pid_text(), "--json"};
    words.insert(words.end(),
                 {"--max-pause", "5s", "-d", ending == Ending::kByItself ? "50ms" : "1m"});
    if (every) words.emplace_back("--every");
    Process command(words);
    if (ending == Ending::kByItself) {
      const Outcome outcome = command.finish();
      REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
      if (every) CHECK(Json::parse(outcome.out)["samples"].integer() > 0);
      check_unhooked();
    } else {
      if (once_hooked) wait_until("the hooks are in", [&] { return hooked_places() != original_; });
      usleep(std::uniform_int_distribution<useconds_t>(0, 40'000)(random_));
      kill_run(command, ending);
    }
    program_.wait_for_progress();
  }

  void check_unhooked() const { REQUIRE(hooked_places() == original_); }
  Allocating& program() { return program_; }

 private:
  void kill_run(Process& command, Ending ending) const {
    kill(command.pid(), SIGSTOP);
    const std::vector<int> guardians = children_of(command.pid());
    for (const int guardian : guardians) {
      if (ending == Ending::kBothKilled) kill(guardian, SIGKILL);
    }
    kill(command.pid(), SIGKILL);
    command.finish();
    wait_until("the guardian has gone",
               [&] { return std::ranges::none_of(guardians, proc::is_alive); });
    if (ending == Ending::kCommandKilled) check_unhooked();
  }

  std::string hooked_places() const {
    std::string bytes;
    for (const Address place : places_) bytes += target_.read_bytes(place, sizeof(Address));
    return bytes;
  }

  Allocating program_;
  PtraceTarget target_{program_.pid(), build_path("biopsy")};
  std::vector<Address> places_;
  std::string original_;
  std::mt19937 random_{6};
};

TEST_CASE("tracking starts and stops again and again, or is killed, and the target works on") {
  // A run that ends by itself follows each whose guardian was killed, and has to clean up for it.
  constexpr Ending kEndings[] = {Ending::kCommandKilled, Ending::kBothKilled, Ending::kByItself};
  const int cycles = rounds("BIOPSY_SOAK_TRACKS", 6);
  for (const CrystalBuild& build : allocating_builds()) {
    TrackingTrial trial(build);
    for (int cycle = 0; cycle < cycles; ++cycle) {
      INFO(build.name(), ", cycle ", cycle);
      trial.run_cycle(kEndings[cycle % 3], cycle % 2 == 1, cycle % 12 < 6);
    }
    trial.run_cycle(Ending::kByItself, false, false);
    CHECK(trial.program().finish().exit_code == 0);
    fmt::print("{}: {} cycles of tracking, two in three of them killed\n", build.name(), cycles);
  }
}

TEST_CASE("tracking from a debugger, twice over, leaves the target as it was") {
  for (const CrystalBuild& build : allocating_builds()) {
    TrackingTrial trial(build);
    for (const Front debugger : kDebuggers) {
      INFO(build.name(), " in ", name_of(debugger));
      const std::string line = "heap track -d 300ms --json";
      for (const Outcome& outcome :
           run_in_debugger(debugger, trial.program().pid(), {line, line})) {
        CHECK(outcome.exit_code == 0);
        CHECK_CONTAINS(outcome.out, "Work");
      }
      trial.check_unhooked();
      trial.program().wait_for_progress();
    }
  }
}

// The first thread is the one that runs our calls, and the collector's signal makes it wait for
// the others, which the debugger holds.
TEST_CASE("a call in LLDB does not run into the collector's signal, nor lose it") {
  TrackingTrial trial(allocating_builds().front());
  const int pid = trial.program().pid();
  const std::string until_signalled =
      "script while (lldb.process.Continue() and lldb.process.thread[0].stop_reason != "
      "lldb.eStopReasonSignal): pass";
  for (const char* line : {"heap track -d 300ms --json", "heap summary --json"}) {
    const std::vector<Outcome> outcomes =
        run_in_debugger(Front::kLldb, pid,
                        {"process handle SIGXCPU 39 -s false -n false", until_signalled, line,
                         "heap track -d 50ms --json"});
    for (const Outcome& each : outcomes) CHECK_MESSAGE(each.exit_code == 0, each.out);
    trial.program().wait_for_progress();
  }
}

}  // namespace
}  // namespace biopsy::test
