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
#include "support/programs/native.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"
#include "target/symbols/loaded_image.h"
#include "target/symbols/modules.h"

namespace biopsy::test {
namespace {

enum class Ending { kByItself, kCommandKilled, kBothKilled };

// Starts and stops the tracking of a program whose threads check their own work.
class TrackingTrial {
 public:
  TrackingTrial(int pid, bool is_native, std::function<void()> wait_for_progress)
      : pid_(pid), is_native_(is_native), wait_for_progress_(std::move(wait_for_progress)) {
    wait_for_progress_();
    const auto images = LoadedImage::in_search_order(target_, target_.mappings());
    for (const std::string& name : is_native
                                       ? Words{"malloc", "free", "realloc", "mmap"}
                                       : Words{"GC_malloc", "GC_malloc_atomic", "GC_realloc"}) {
      const auto place = is_native ? find_export(images, name) : images.front().import_slot(name);
      places_.push_back(place ? *place : *Modules(target_).executable()->find_symbol(name));
    }
    original_ = hooked_places();
  }

  // A run that ends by itself follows each whose guardian was killed, and has to clean up for it.
  void run_cycles(const std::string& name, int cycles) {
    constexpr Ending kEndings[] = {Ending::kCommandKilled, Ending::kBothKilled, Ending::kByItself};
    for (int cycle = 0; cycle < cycles; ++cycle) {
      INFO(name, ", cycle ", cycle);
      run_cycle(kEndings[cycle % 3], cycle % 2 == 1, cycle % 12 < 6);
    }
    run_cycle(Ending::kByItself, false, false);
    fmt::print("{}: {} cycles of tracking, two in three of them killed\n", name, cycles);
  }

  // The kill comes either at any moment, or soon after the hooks have gone in.
  void run_cycle(Ending ending, bool every, bool once_hooked) {
    Words words{build_path("biopsy"), "heap", "track", "-p", std::to_string(pid_), "--json"};
    if (is_native_) words.emplace_back("--native");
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
    wait_for_progress_();
  }

  void check_unhooked() const { REQUIRE(hooked_places() == original_); }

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

  int pid_;
  bool is_native_;
  std::function<void()> wait_for_progress_;
  PtraceTarget target_{pid_, build_path("biopsy")};
  std::vector<Address> places_;
  std::string original_;
  std::mt19937 random_{6};
};

class CrystalTrial : public Allocating, public TrackingTrial {
 public:
  explicit CrystalTrial(const CrystalBuild& build)
      : Allocating(build),
        TrackingTrial(start_work(*this), false, [this] { wait_for_progress(); }) {}

 private:
  static int start_work(Allocating& program) {
    program.obey("work 4");
    return program.pid();
  }
};

TEST_CASE("tracking starts and stops again and again, or is killed, and the target works on") {
  for (const CrystalBuild& build : allocating_builds()) {
    CrystalTrial trial(build);
    trial.run_cycles(build.name(), rounds("BIOPSY_SOAK_TRACKS", 6));
    CHECK(trial.finish().exit_code == 0);
  }
}

TEST_CASE("so does the tracking of malloc, in a Ruby whose threads allocate and fork") {
  std::vector<std::pair<std::string, Words>> programs{{"glibc", native_ruby()},
                                                      {"jemalloc", kWithJemalloc + native_ruby()}};
  if (const auto musl = installed("musl/ruby/bin/ruby"))
    programs.emplace_back("musl", native_ruby(*musl));
  for (const auto& [name, words] : programs) {
    Native program(words);
    program.call("work 3");
    program.call("ruby_work 0");
    TrackingTrial(program.pid(), true, [&] {
      const double before = program.call("work 0");
      wait_until("its threads get further", [&] { return program.call("work 0") > before + 3; });
    }).run_cycles(name, rounds("BIOPSY_SOAK_NATIVE_TRACKS", 6));
    const Outcome end = program.finish();
    CHECK(end.exit_code == 0);
    CHECK(end.err == "");
  }
}

TEST_CASE("tracking from a debugger, twice over, leaves the target as it was") {
  for (const CrystalBuild& build : allocating_builds()) {
    CrystalTrial trial(build);
    for (const Front debugger : kDebuggers) {
      INFO(build.name(), " in ", name_of(debugger));
      const std::string line = "heap track -d 300ms --json";
      for (const Outcome& outcome : run_in_debugger(debugger, trial.pid(), {line, line})) {
        CHECK(outcome.exit_code == 0);
        CHECK_CONTAINS(outcome.out, "Work");
      }
      trial.check_unhooked();
      trial.wait_for_progress();
    }
  }
}

// The first thread is the one that runs our calls, and the collector's signal makes it wait for
// the others, which the debugger holds.
TEST_CASE("a call in LLDB does not run into the collector's signal, nor lose it") {
  CrystalTrial trial(allocating_builds().front());
  const int pid = trial.pid();
  const std::string until_signalled =
      "script while (lldb.process.Continue() and lldb.process.thread[0].stop_reason != "
      "lldb.eStopReasonSignal): pass";
  for (const char* line : {"heap track -d 300ms --json", "heap summary --json"}) {
    const std::vector<Outcome> outcomes =
        run_in_debugger(Front::kLldb, pid,
                        {"process handle SIGXCPU 39 -s false -n false", until_signalled, line,
                         "heap track -d 50ms --json"});
    for (const Outcome& each : outcomes) CHECK_MESSAGE(each.exit_code == 0, each.out);
    trial.wait_for_progress();
  }
}

}  // namespace
}  // namespace biopsy::test
