#include <doctest/doctest.h>

#include <csignal>
#include <string>

#include "counted.h"
#include "support/command_lines.h"

namespace biopsy::test {
namespace {

Words timing(const Counted& target, const std::string& method) {
  return Words{build_path("biopsy"), "watch", "-p", target.pid_text(), "--time", method} +
         Words{"--interval", "20ms", "--json", "--no-fibers", "--skip-check", "jit"};
}

// `watch --time`, once it has given its first reading.
class Timer : public Process {
 public:
  Timer(const Counted& target, const std::string& method, const Words& more = {})
      : Process(timing(target, method) + more) {
    CHECK(Json::parse(read_line())["timings"].is_null());
  }

  // Adds up the readings until they come to `expected`, and two more, which must add nothing.
  void check_counts(int64_t expected) {
    int64_t calls = 0;
    const auto add_reading = [&] {
      const Json line = Json::parse(read_line());
      return calls += line["kind"].text() == "reading" ? line["timings"]["calls"].integer() : 0;
    };
    wait_until("all calls", [&] { return add_reading() >= expected; });
    add_reading();
    CHECK(add_reading() == expected);
  }

  void check_ends_well() {
    const Outcome outcome = interrupt();
    CHECK(outcome.exit_code == 0);
    CHECK(outcome.err == "");
  }
};

TEST_CASE("a method's calls are the program's own count, through threads, fibers and compaction") {
  for (const Words& ruby : interpreters()) {
    INFO(ruby.front(), " ", ruby.back());
    Counted target(ruby);
    for (const std::string method : {"Shop::Cart.find", "Shop::Taxed#tax"}) {
      target.evaluate("50.times { round }; $calls.clear");
      Timer timer(target, method);
      timer.check_counts(Json::parse(target.evaluate("work"))[method].integer());
      timer.check_ends_well();
    }
    target.evaluate("GC.start");
    target.check_ends_well();
  }
}

TEST_CASE("a method may be recursive, left by an exception, private, wrapped or in two classes") {
  for (const Runtime& ruby : {rubies().front(), rubies().back()}) {
    Counted target({ruby.executable});
    target.evaluate("Shop::Cart.prepend(Module.new { def total(*) super end })");
    const std::string work =
        "3.times { round; Shop::Other.new.checkout; Shop::Cart.new.checkout(0) }";
    for (const auto& [method, calls] : {std::pair("Cart#fail_deep", 3), std::pair("round", 3),
                                        std::pair("Cart#total", 6), std::pair("checkout", 6)}) {
      INFO(ruby.version, " ", method);
      Timer timer(target, method);
      target.evaluate(work);
      timer.check_counts(calls);
      timer.check_ends_well();
    }
    target.evaluate(work);
    target.check_ends_well();
  }
}

TEST_CASE("other commands work meanwhile, and an action loses no call") {
  for (const Runtime& ruby : {rubies().front(), rubies().back()}) {
    Counted target({ruby.executable});
    const Scratch folder;
    Timer timer(target, "Object#round",
                {"--when", "rss>1", "--then", "dump", "--dir", folder.path()});
    target.evaluate("7.times { round }");
    biopsy_json({"heap", "types", "-p", target.pid_text(), "--max-pause", "10s"});
    check_refused(run(target.profile({"-d", "100ms"})), "another biopsy");
    timer.check_counts(7);
    CHECK(timer.interrupt().exit_code == 0);
    CHECK(folder.names().size() == 1);
  }
}

TEST_CASE("timing goes on past the size of its ring") {
  Counted target;
  target.evaluate("def tiny; end");
  Timer timer(target, "Object#tiny");
  for (int round = 0; round < 3; ++round) {
    target.evaluate("500_000.times { tiny }");
    timer.check_counts(500'000);
  }
  timer.check_ends_well();
}

TEST_CASE("a method that cannot be timed is told, and leaves no hook") {
  Counted target;
  for (const std::string method :
       {"art#total", "Integer#digits", "Cart#generated", "Cart#tax", "a\"#{b}"}) {
    INFO(method);
    check_refused(run(timing(target, method)), "has loaded no method");
  }
  check_refused(run(timing(target, "initialize")), "Name its class too");
  target.evaluate("GC.start");
  target.check_ends_well();
}

TEST_CASE("a method's hook goes by itself in a forked child, and when biopsy is killed") {
  Counted target;
  Timer timer(target, "Object#round");
  CHECK(target.evaluate("Process.wait2(fork { round; round; exit!(hooks) }).last.exitstatus") ==
        "0");
  CHECK(target.evaluate("hooks") != "0");
  kill(timer.pid(), SIGKILL);
  target.evaluate("(round; sleep 0.05) until hooks == 0");
  target.check_ends_well();
}

TEST_CASE("Ractors that start later are neither counted nor harmed") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;
    INFO(ruby.version);
    Counted target({ruby.executable});
    target.evaluate("Warning[:experimental] = false; def tiny; end");
    Timer timer(target, "Object#tiny");
    const std::string work =
        "r = Ractor.new { 100_000.times { tiny } }; 1000.times { tiny }; "
        "r.respond_to?(:value) ? r.value : r.take";
    CHECK(target.evaluate(work) == "100000");
    timer.check_counts(1000);
    timer.check_ends_well();
    CHECK(target.evaluate(work) == "100000");
    CHECK(target.finish().exit_code == 0);
  }
}

}  // namespace
}  // namespace biopsy::test
