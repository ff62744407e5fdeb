#include <doctest/doctest.h>

#include <csignal>
#include <string>

#include "base/text.h"
#include "counted.h"
#include "support/answers.h"
#include "support/command_lines.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

Json report_of(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err, outcome.out);
  return Json::parse(outcome.out.substr(outcome.out.find('{')));
}

const Json& function(const Json& report, const std::string& name) {
  return report["functions"].where("function", name);
}

void check_five_checkouts(const Json& report) {
  CHECK(function(report, "Shop::Cart#checkout")["calls"].integer() == 5);
  CHECK(function(report, "Shop::Cart#price")["calls"].integer() == 15);
  CHECK(report["functions"].find("function", "Shop::Other#checkout") == nullptr);
  REQUIRE(report["call_durations_ms"].items().size() == 5);
  double sum = 0;
  for (const Json& duration : report["call_durations_ms"].items()) {
    CHECK(duration.number() >= 19);
    sum += duration.number();
  }
  CHECK(report["total"].number() / 1e6 == doctest::Approx(sum).epsilon(0.01));
  CHECK(function(report, "Kernel#sleep")["self"].number() >= 95e6);
}

TEST_CASE("counts are the program's own, through threads, fibers, exceptions and compaction") {
  for (const Words& ruby : interpreters()) {
    INFO(ruby.front(), " ", ruby.back());
    Counted target(ruby);
    target.evaluate("50.times { round }");
    Process profiler(target.profile(
        {"-d", "5m", "--skip-check", "jit", "--function", "Shop::Cart#after_trouble"}));
    const Json own = Json::parse(target.evaluate("await_hooks; work"));
    const Json report = report_of(profiler.interrupt());

    CHECK(report["method"].text() == "exact");
    for (const char* name :
         {"Shop::Cart.find", "Shop::Cart#total", "Shop::Cart#price", "Shop::Taxed#tax",
          "Integer#digits", "Shop::Cart#fail_deep", "Shop::Cart#after_trouble", "fleeting"}) {
      INFO(name);
      CHECK(function(report, name)["calls"].integer() == own[name].integer());
    }
    CHECK(function(report, "block in Shop::Cart#total")["calls"].integer() ==
          3 * own["Shop::Cart#total"].integer());
    REQUIRE(report["callers"].items().size() == 1);
    CHECK(report["callers"][0]["function"].text() == "Object#round");
    CHECK_CONTAINS(function(report, "Shop::Cart#total")["file"].text(), "counted.rb");
    CHECK(function(report, "Integer#digits")["file"].is_null());
    CHECK(function(report, "(garbage collection)")["self"].number() > 0);
    // These were open before the hooks came.
    CHECK(function(report, "<main>")["calls"].integer() == 0);
    CHECK(function(report, "<main>")["total"].number() >=
          function(report, "Object#work")["total"].number());
    CHECK(report["overhead_ms"].number() > 0);
    CHECK(contains(notes_of(report), "JIT") == (ruby.size() > 1));
    target.check_ends_well();
  }
}

TEST_CASE("Ctrl-C just as the hooks go in gives a profile, and takes them out") {
  Counted target;
  Process profiler(target.profile({"-d", "5m"}));
  target.evaluate("Thread.pass while TracePoint.stat.values.sum(&:first) == 0; round; " +
                  ("Process.kill(:INT, " + profiler.pid_text() + ")"));
  CHECK(function(report_of(profiler.finish()), "Object#round")["calls"].integer() == 1);
  target.check_ends_well();
}

TEST_CASE("--focus with --calls records so many calls of one method, and times each") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Counted target({ruby.executable});
    target.evaluate("Thread.new { shop }; 0");
    check_five_checkouts(
        report_of(run(target.profile({"-d", "5m", "--focus", "Cart#checkout", "--calls", "5"}))));
    target.check_ends_well();
  }
}

TEST_CASE("a focus may be a class method, a module's, a C method or a bare name") {
  for (const Runtime& ruby : {rubies().front(), rubies().back()}) {
    Counted target({ruby.executable});
    target.evaluate("Thread.new { loop { round; sleep 0.001 } }; 0");
    std::string size;
    for (const char* focus : {"Shop::Cart.find", "Taxed#tax", "Integer#digits", "fail_deep"}) {
      INFO(ruby.version, " ", focus);
      const Json report =
          report_of(run(target.profile({"-d", "5m", "--focus", focus, "--calls", "3"})));
      CHECK(report["call_durations_ms"].items().size() == 3);
      // Later runs add no code.
      const std::string code = target.evaluate(
          R"(File.readlines("/proc/self/maps").grep(/r-xp 0+ 00:00 0 *$/).inspect)");
      if (!size.empty()) CHECK(code == size);
      size = code;
    }
    target.check_ends_well();
  }
}

TEST_CASE("a focus that names no method is told") {
  Counted target;
  target.evaluate("Thread.new { shop }; 0");
  const Outcome absent = run(target.profile({"-d", "200ms", "--focus", "art#checkout"}));
  CHECK_CONTAINS(absent.out + absent.err, "no such method");
  CHECK_CONTAINS(run(target.profile({"--focus", "Cart#"})).err, "is not the name of a method");
  target.check_ends_well();
}

TEST_CASE("the hooks go by themselves in a forked child, and when biopsy is killed or suspended") {
  Counted killed;
  Counted suspended;
  Process first(killed.profile({"-d", "5m"}));
  Process second(suspended.profile({"-d", "5m"}));
  killed.evaluate("await_hooks");
  suspended.evaluate("await_hooks");
  CHECK(killed.evaluate("Process.wait2(fork { exit!(hooks) }).last.exitstatus") == "0");
  CHECK(killed.evaluate("hooks") != "0");
  kill(first.pid(), SIGKILL);
  kill(second.pid(), SIGSTOP);

  killed.evaluate("sleep 0.05 until hooks == 0");
  suspended.evaluate("sleep 0.05 until hooks == 0");
  kill(second.pid(), SIGCONT);
  const Outcome resumed = second.finish();
  CHECK_CONTAINS(resumed.out + resumed.err, "the hooks removed themselves");
  report_of(run(killed.profile({"-d", "100ms"})));
  killed.check_ends_well();
  suspended.check_ends_well();
}

TEST_CASE("a program that biopsy starts is counted, and its exit leaves the profile") {
  const Json report = report_of(
      biopsy({"profile", "--exact", "--json", "--count", "9999", "-d", "5m", "--", "/usr/bin/ruby",
              "-e", R"(sleep 0.01 until TracePoint.stat.values[0][0] > 0 && Thread.list.one?
                       def step; end
                       loop { step; exit if (@steps = (@steps || 0) + 1) == 100; sleep 0.01 })"}));
  CHECK(report["exit_status"].integer() == 0);
  CHECK_CONTAINS(notes_of(report), "first calls may be missing");
  CHECK(!contains(notes_of(report), "until the process restarts"));
}

// The words of a method's instructions, by way of /proc and the objects' addresses.
constexpr const char* kDefineWordsOf =
    "def word(at); File.binread('/proc/self/mem', 8, at).unpack1('Q'); end;"
    "def words_of(name); wrapper = RubyVM::InstructionSequence.of(method(name));"
    "at = Kernel.instance_method(:to_s).bind_call(wrapper)[/0x\\h+/].hex;"
    "data = word(at + 32); data = word(data) if word(data) & 31 != 26; body = word(data + 16);"
    "Array.new(word(body) >> 32) { |index| word(word(body + 8) + 8 * index) }; end;"
    "def early; [self].each { |it| it.itself }; end; 0";

TEST_CASE("afterwards the instructions are as they were, and the program's own hooks still fire") {
  for (const Words& ruby : interpreters()) {
    CAPTURE(join(ruby, " "));
    Counted target(ruby);
    target.evaluate(kDefineWordsOf);
    const std::string before = target.evaluate("early; words_of(:early)");
    const auto first_word = [&](const std::string& name) {
      return target.evaluate("words_of(:" + name + ").first");
    };
    const std::string plain = first_word("early");
    target.evaluate(
        "$classes = 0; $point = TracePoint.new(:class) { $classes += 1 }.tap(&:enable)");
    target.evaluate("$opener = RubyVM::InstructionSequence.compile('class Opened; end'); 0");

    Process counting(
        target.profile({"-d", "10m", "--focus", "early", "--calls", "1", "--skip-check", "jit"}));
    wait_until("it is hooked", [&] { return first_word("early") != plain; });
    wait_until("it has counted a call", [&] {
      target.evaluate("early");
      return status_of(counting.pid(), "State").starts_with('Z');
    });
    report_of(counting.finish());
    CHECK(target.evaluate("words_of(:early)") == before);
    target.evaluate("def late; [self].each { |it| it.itself }; end");
    CHECK(first_word("late") == plain);
    CHECK(target.evaluate("$opener.eval; $point.disable; $classes") == "1");
    CHECK(target.evaluate(
              "calls = 0; TracePoint.new(:call) { calls += 1 }.enable { early }; calls > 0") ==
          "true");
    target.check_ends_well();
  }
}

TEST_CASE("a process with a JIT is refused") {
  const Words ruby = interpreters().back();
  if (ruby.size() == 1) return skip("no Ruby with YJIT");
  Counted target(ruby);
  check_refused(run(target.profile({"-d", "100ms"})), "--skip-check jit");
  check_refused(biopsy({"watch", "-p", target.pid_text(), "-d", "100ms", "--time", "round"}),
                "--skip-check jit");
  target.check_ends_well();
}

TEST_CASE("a process with several Ractors is refused") {
  Counted target({rubies().back().executable});
  target.evaluate("Warning[:experimental] = false; $ractor = Ractor.new { Ractor.receive }; 0");
  CHECK_CONTAINS(run(target.profile({"-d", "100ms"})).err, "several Ractors");
  target.check_ends_well();
}

TEST_CASE("calls are counted from both debuggers") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    Counted target;
    target.evaluate("Thread.new { shop }; 0");
    check_five_checkouts(
        report_of(run_in(debugger, target.pid(),
                         "profile --exact -d 5m --focus Cart#checkout --calls 5 --json -q")));
    target.check_ends_well();
  }
}

}  // namespace
}  // namespace biopsy::test
