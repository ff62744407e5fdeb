#include <doctest/doctest.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "support/answers.h"
#include "support/environment.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

const Words kDebian{"/usr/bin/ruby"};

std::string program() {
  return source_path("tests/programs/profiled.rb");
}

std::string text_of(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += word + " ";
  return text;
}

// Each Ruby, and again with YJIT where it has that.
std::vector<Words> interpreters() {
  std::vector<Words> all;
  for (const Runtime& ruby : rubies()) {
    all.push_back({ruby.executable});
    if (run({ruby.executable, "--yjit", "-e", "exit RubyVM::YJIT.enabled?"}).exit_code == 0) {
      all.push_back({ruby.executable, "--yjit", "--yjit-call-threshold=1"});
    }
  }
  return all;
}

// Samples by folded stack.
class Stacks {
 public:
  void add(const std::string& folded) {
    std::istringstream lines(folded);
    for (std::string line; std::getline(lines, line);) {
      const size_t space = line.rfind(' ');
      counts_[line.substr(0, space) + ";"] += std::stod(line.substr(space));
    }
  }

  // Of the stacks that have all of `parts`, in that order.
  double with(const Words& parts = {}) const {
    double sum = 0;
    for (const auto& [stack, count] : counts_) {
      size_t at = 0;
      for (const std::string& part : parts) at = stack.find(part, at);
      if (at != std::string::npos) sum += count;
    }
    return sum;
  }

 private:
  std::map<std::string, double> counts_;
};

class Scene {
 public:
  Scene(const Words& ruby, const std::string& name) : process_(ruby + Words{program(), name}) {
    process_.wait_for("ready");
  }

  int pid() const { return process_.pid(); }

  Json profile(const Words& flags) const { return biopsy_json(words(flags)); }

  Scene& lasting(const std::string& duration) {
    duration_ = duration;
    return *this;
  }

  // A loaded machine takes longer to give as many samples.
  Stacks stacks(double samples, const Words& flags = {}) const {
    return stacks_until([&](const Stacks& so_far) { return so_far.with() >= samples; }, flags);
  }

  Stacks stacks_until(const std::function<bool(const Stacks&)>& is_enough,
                      const Words& flags = {}) const {
    Stacks stacks;
    wait_until("enough samples", [&] {
      const Outcome outcome = biopsy(words(Words{"--format", "folded"} + flags));
      REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
      stacks.add(outcome.out);
      return is_enough(stacks);
    });
    return stacks;
  }

 private:
  Words words(const Words& flags) const {
    return Words{"profile", "-p", process_.pid_text(), "-d", duration_, "--rate", "4000"} + flags;
  }

  Process process_;
  std::string duration_ = "250ms";
};

std::string site(const std::string& marker) {
  return "profiled.rb:" + std::to_string(line_of(program(), marker));
}

// Gives a process one processor, and leaves the others to what we start. A sampler that shares the
// target's sees it only where the scheduler switches, so its samples are not independent.
class ProcessorApart {
 public:
  explicit ProcessorApart(int pid) {
    sched_getaffinity(0, sizeof all_, &all_);
    if (CPU_COUNT(&all_) < 2) return;
    const int processor = sched_getcpu();
    cpu_set_t one{};
    cpu_set_t others = all_;
    CPU_SET(processor, &one);
    CPU_CLR(processor, &others);
    sched_setaffinity(pid, sizeof one, &one);
    sched_setaffinity(0, sizeof others, &others);
  }
  ProcessorApart(const ProcessorApart&) = delete;
  ~ProcessorApart() { sched_setaffinity(0, sizeof all_, &all_); }

 private:
  cpu_set_t all_{};
};

TEST_CASE("a split of three to one is measured, though only the larger part changes quickly") {
  for (const Words& ruby : interpreters()) {
    INFO(text_of(ruby));
    // A share of 75% among 16,000 samples has a standard error of a third of a point. They come in
    // one run, since the program makes up for a stall, and would do so across two.
    Scene scene(ruby, "split");
    const ProcessorApart apart(scene.pid());
    const Stacks stacks = scene.lasting("5s").stacks(16000);
    const double heavy = stacks.with({"Shop::Cart#total", "Shop::Cart#heavy"});
    const double light = stacks.with({"Shop::Cart#total", "Shop::Cart#light"});
    CHECK(std::abs(100 * heavy / (heavy + light) - 75) <= 3);
    CHECK(heavy + light > 0.95 * stacks.with());
    CHECK(stacks.with({"Shop::Cart#heavy", "Array#each", "block in Shop::Cart#heavy",
                       "Shop::Cart#fibonacci"}) > heavy / 2);
  }
}

TEST_CASE("a frame that has returned is not given to the next caller") {
  for (const Words& ruby : interpreters()) {
    INFO(text_of(ruby));
    const Stacks stacks = Scene(ruby, "twins").stacks(700);
    // So short a loop can be at the same instruction in all three copies by chance.
    CHECK(stacks.with({"#left", "#right"}) + stacks.with({"#right", "#left"}) <
          0.005 * stacks.with());
    // In compiled code the leaves can be too brief for any sample to be sure of them.
    CHECK(stacks.with({ruby.size() == 1 ? "_leaf" : "#left"}) > 0);
  }
}

TEST_CASE("a thread that is preempted at any instruction of a call shows no returned frame") {
  const std::vector<Runtime> all = rubies();
  const auto oldest = std::ranges::find(all, "2.7", &Runtime::version);
  if (oldest == all.end()) return;
  const Scene scene({oldest->executable}, "twins");
  scene.stacks_until([](const Stacks& so_far) { return so_far.with({"_leaf"}) > 0; });
  const int pid = scene.pid();
  REQUIRE(ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) == 0);
  Stacks stacks;
  for (int step = 0; step < 1300; ++step) {  // once round the loop, and a bit
    REQUIRE(ptrace(step == 0 ? PTRACE_INTERRUPT : PTRACE_SINGLESTEP, pid, nullptr, nullptr) == 0);
    REQUIRE(waitpid(pid, nullptr, 0) == pid);
    // By the wall clock, since a stopped thread uses no CPU.
    stacks.add(biopsy({"profile", "-p", std::to_string(pid), "-d", "2ms", "--rate", "4000",
                       "--mode", "wall", "--format", "folded"})
                   .out);
  }
  CHECK(stacks.with({"#left", "#right"}) + stacks.with({"#right", "#left"}) == 0);
  CHECK(stacks.with({"#left_leaf"}) > 0);
  CHECK(stacks.with({"#right_leaf"}) > 0);
}

TEST_CASE("code that takes the addresses of freed code has its own name") {
  const Scene scene(kDebian, "reborn");
  const Json odd = scene.profile({"--focus", "Object#odd_round"});
  const Json even = scene.profile({"--focus", "Object#even_round"});
  CHECK(odd["functions"].find("file", "even.rb") == nullptr);
  CHECK(even["functions"].find("file", "odd.rb") == nullptr);
  CHECK((odd["functions"].find("file", "odd.rb") || even["functions"].find("file", "even.rb")));
}

TEST_CASE("waiting threads count in wall mode, and parked fibers when asked for") {
  std::vector<Words> all;
  for (const Runtime& ruby : rubies()) all.push_back({ruby.executable});
  all.push_back({"env", "RUBY_MN_THREADS=1", rubies().back().executable});
  for (const Words& ruby : all) {
    INFO(text_of(ruby));
    const Scene scene(ruby, "waiters");
    const Stacks stacks = scene.stacks(5000, {"--parked"});
    const double napping = stacks.with({"Object#nap", "Kernel#sleep"});
    CHECK(stacks.with({"Object#park", "Fiber.yield"}) / napping ==
          doctest::Approx(50).epsilon(0.1));
    CHECK(stacks.with({"Fiber#resume"}) / napping == doctest::Approx(1).epsilon(0.1));
    CHECK(stacks.with({"Object#count_to"}) / napping == doctest::Approx(1).epsilon(0.1));
  }

  const Scene scene(kDebian, "waiters");
  const Json cpu = scene.profile({});
  CHECK(total_of(cpu, "Object#nap") == 0);
  CHECK(cpu["functions"].where("function", "Object#count_to")["file"].text() == program());
  const Json wall = scene.profile({"--mode", "wall", "--by", "fiber"});
  CHECK(total_of(wall, "Object#park") == 0);
  CHECK(wall["functions"].where("function", "Kernel#sleep")["file"].is_null());
  REQUIRE(wall["groups"].items().size() == 2);
  const std::string labels = wall["groups"][0]["name"].text() + wall["groups"][1]["name"].text();
  CHECK_CONTAINS(labels, "napper");
  CHECK_CONTAINS(labels, site("the busy fiber"));
}

TEST_CASE("the collector is a frame on top of the code that set it off") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Stacks stacks = Scene({ruby.executable}, "collector").stacks(700);
    const double collecting = stacks.with({"(garbage collection)"});
    CHECK(collecting > 0);
    CHECK(collecting < 0.9 * stacks.with());
    CHECK(stacks.with({"Object#litter", "(garbage collection)"}) > 0.9 * collecting);
  }
}

TEST_CASE("C code that computes without the GVL counts as CPU time") {
  const Stacks stacks = Scene(kDebian, "native").stacks(300);
  CHECK(stacks.with({"Zlib::Deflate.deflate"}) > 0.9 * stacks.with());
}

TEST_CASE("each Ractor's running thread is sampled") {
  const Json profile = Scene({rubies().back().executable}, "ractors").profile({"--by", "thread"});
  CHECK(profile["groups"].find("name", "thread first") != nullptr);
  CHECK(profile["groups"].find("name", "thread second") != nullptr);
  CHECK(total_of(profile, "Object#count_to") > 0.8 * profile["samples"].number());
}

TEST_CASE("a program is sampled from its start, through a fork, to its exit or exec") {
  for (const Runtime& ruby : {rubies().front(), rubies().back()}) {
    for (const std::string ending : {"exit", "exec"}) {
      INFO(ruby.version, " ", ending);
      const Outcome outcome =
          biopsy({"profile", "--json", "--rate", "1000", "--", ruby.executable, program(), ending});
      const Json profile = Json::parse(outcome.out);
      CHECK(total_of(profile, "Object#count_to") > 0);
      if (ending == "exit") CHECK(profile["exit_status"].integer() == 7);
    }
  }
}

TEST_CASE("both debuggers profile Ruby") {
  const Scene scene(kDebian, "split");
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    const Outcome outcome = run_in(debugger, scene.pid(), "profile -d 500ms --rate 1000");
    CHECK(outcome.exit_code == 0);
    CHECK_CONTAINS(outcome.out, "Shop::Cart#fibonacci");
  }
}

}  // namespace
}  // namespace biopsy::test
