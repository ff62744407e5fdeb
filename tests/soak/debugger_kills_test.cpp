#include <doctest/doctest.h>
#include <fmt/core.h>

#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "attach/targets/ptrace_target.h"
#include "base/duration.h"
#include "support/belongings.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/canary.h"
#include "support/programs/crystal_programs.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"
#include "target/symbols/loaded_image.h"

namespace biopsy::test {
namespace {

// A fresh process, since a first command does more to it than later ones.
class Victim : public Process {
 public:
  explicit Victim(bool is_crystal)
      : Process(is_crystal ? Words{crystal_build("1.6-default")->of("allocating").program()}
                           : canary_words()),
        is_crystal_(is_crystal) {
    if (is_crystal) ask("work 1");
    check_works();
    if (is_crystal) wait_until_idle();  // it makes its event loop when it first has to wait
    wait_until("no collection holds a thread", [&] {
      const Belongings now(pid());
      before_ = now.description;
      return !is_crystal || (now.blocked_by_any >> (SIGPWR - 1) & 1) == 0;
    });
  }

  void check_unharmed() {
    wait_until("nothing holds it", [&] {
      return !status_of(pid(), "State").starts_with('T') && status_of(pid(), "TracerPid") == "0";
    });
    check_works();
    std::string now;
    try {
      wait_until("it is as it was",
                 [&] { return (now = Belongings(pid()).description) == before_; });
    } catch (const std::runtime_error&) {
      REQUIRE(now == before_);
    }
    check_works();
  }

  // That runs into a breakpoint which a debugger has left in the loader.
  bool survives_loading() {
    try {
      send("etc\n");
      return read_line() == "complaints: []";
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  void check_works() {
    if (is_crystal_) {
      const std::string earlier = ask("rounds");
      wait_until("it works on", [&] { return ask("rounds") != earlier; });
      return;
    }
    send("\n");
    REQUIRE(read_line() == "complaints: []");
  }

 private:
  std::string ask(const std::string& command) {
    send(command + "\n");
    return wait_for("done ");
  }

  bool is_crystal_;
  std::string before_;
};

// A debugger that is attached and at its prompt.
class Attached : public Process {
 public:
  Attached(Front debugger, int target)
      : Process(Words{"sh", "-c", R"(exec "$@" 2>&1)", "sh"} + debugger_words(debugger) +
                Words{"-p", std::to_string(target)}),
        mark_(debugger == Front::kGdb ? "echo \\n@@\\n\n" : "script print('\\n@@', flush=True)\n") {
    await_prompt();
  }

  void await_prompt() {
    send(mark_);
    wait_for("@@");
  }

 private:
  std::string mark_;
};

class Trial {
 public:
  explicit Trial(Front debugger) : debugger_(debugger) {}

  // An empty command is the control. Gives whether it can still load a library.
  bool kill_during(const std::string& command) {
    const bool is_crystal = command.starts_with("heap track");
    Victim victim(is_crystal);
    Attached debugger(debugger_, victim.pid());
    const auto start = Clock::now();
    debugger.send(command + "\n");
    if (!time_.contains(command)) {
      debugger.await_prompt();
      time_[command] = Clock::now() - start;
    }
    const Duration delay(
        std::uniform_int_distribution<int64_t>(0, time_[command].count())(random_));
    const int signal = std::array{SIGKILL, SIGHUP, SIGTERM}[random_() % 3];
    INFO(name_of(debugger_), ": ", command, ", signal ", signal, " after ", format_duration(delay));
    std::this_thread::sleep_until(start + delay);
    kill(debugger.pid(), signal);
    debugger.finish();  // its guardians share its output, so this waits for them too
    victim.check_unharmed();
    return is_crystal || victim.survives_loading();
  }

 private:
  Front debugger_;
  std::map<std::string, Duration> time_;
  std::mt19937 random_{1};
};

void kill_often(Front debugger) {
  const Words commands{"heap summary", "tracing on", "profile --exact -d 100ms",
                       "heap track -d 100ms"};
  const int kills = rounds("BIOPSY_SOAK_DEBUGGER_KILLS", 8);
  Trial trial(debugger);
  int idle_deaths = 0;
  const int controls = std::max(kills / 10, 1);
  for (int round = 0; round < controls; ++round) idle_deaths += trial.kill_during("") ? 0 : 1;
  int deaths = 0;
  for (int round = 0; round < kills; ++round) {
    deaths += trial.kill_during(commands[round % commands.size()]) ? 0 : 1;
  }
  if (idle_deaths == 0) CHECK(deaths == 0);
  fmt::print(
      "{}: no harm in {} kills. A library loaded afterwards killed {}, and {} of {} whose "
      "debugger was idle\n",
      name_of(debugger), kills, deaths, idle_deaths, controls);
}

TEST_CASE("killing gdb in mid-command never harms the target") {
  kill_often(Front::kGdb);
}

TEST_CASE("killing LLDB in mid-command never harms the target") {
  kill_often(Front::kLldb);
}

TEST_CASE("a debugger's breakpoint in the loader is out while the process runs for a command") {
  for (const Front front : kDebuggers) {
    INFO(name_of(front));
    Victim victim(false);
    const PtraceTarget target(victim.pid(), build_path("biopsy"));
    const Address hook = find_export(LoadedImage::all_in(target), "_dl_debug_state").value();
    const std::string code = target.read_bytes(hook, 1);
    Attached debugger(front, victim.pid());
    debugger.send("profile -d 10m\n");
    victim.check_works();
    // Between two runs gdb inserts it for a moment, while the process stands still.
    wait_until("it is out in a run", [&] {
      const auto runs = [&] { return !status_of(victim.pid(), "State").starts_with('t'); };
      return runs() && target.read_bytes(hook, 1) == code && runs();
    });
    kill(debugger.pid(), SIGTERM);
    debugger.finish();
    victim.check_unharmed();
  }
}

TEST_CASE("the breakpoint that a dead LLDB leaves is no danger to a later command") {
  Victim victim(false);
  Attached debugger(Front::kLldb, victim.pid());
  kill(debugger.pid(), SIGKILL);
  debugger.finish();
  victim.check_unharmed();
  for (const Words& command : {Words{"heap", "types"}, Words{"tracing", "on"}}) {
    const Outcome outcome = biopsy(command + Words{"-p", victim.pid_text()});
    CHECK_MESSAGE(outcome.exit_code == 0, outcome.err);
  }
  CHECK(victim.survives_loading());
}

}  // namespace
}  // namespace biopsy::test
