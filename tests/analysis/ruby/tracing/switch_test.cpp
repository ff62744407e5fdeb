#include <fmt/core.h>

#include <csignal>

#include "flips.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

// How many objects a report of `heap generations … all` gives to the line of `work`.
int64_t objects_from_work(const Json& report) {
  const int line = line_of(UntracedRuby::program(), "# traced site");
  int64_t objects = 0;
  for (const Json& site : report["sites"].items()) {
    if (site["file"].is_null()) continue;
    if (site["file"].text() == UntracedRuby::program() && site["line"].integer() == line) {
      objects += site["objects"].integer();
    }
  }
  return objects;
}

// The rest are the Array and Ruby's call caches.
void check_work(const Json& report) {
  CHECK(objects_from_work(report) >= 5000);
  CHECK(objects_from_work(report) < 5020);
}

Json generations_in(const UntracedRuby& target) {
  return biopsy_json({"heap", "generations", "-p", target.pid_text(), "all", "--max-pause", "5s"});
}

std::string code_mappings(const UntracedRuby& target) {
  return run({"grep", " r-xp ", "/proc/" + target.pid_text() + "/maps"}).out;
}

TEST_CASE("every Ruby names the right site while tracing is on, and none afterwards") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    flip(target, {"on", "alloc"});
    const std::string mappings = code_mappings(target);
    target.evaluate("work");
    flip(target, {"on"});  // neither counts twice nor clears
    CHECK(status_is_on(target.pid_text()));
    check_work(generations_in(target));
    CHECK(target.evaluate("with_sites(EARLY)") == "0");

    flip(target, {"off"});
    CHECK(!status_is_on(target.pid_text()));
    CHECK(!target.is_tracing());
    target.evaluate("replace_work");
    CHECK(target.evaluate("with_sites($late)") == "0");
    const Json afterwards = generations_in(target);
    for (const Json& site : afterwards["sites"].items()) CHECK(site["file"].is_null());
    CHECK(code_mappings(target) == mappings);
    check_clean_exit(target);
  }
}

TEST_CASE("status, off and a wrong request leave an untouched Ruby untouched") {
  UntracedRuby target;
  const std::string mappings = code_mappings(target);
  CHECK(!status_is_on(target.pid_text()));
  flip(target, {"off"});

  const Scratch scratch;
  const Outcome to = target.tracing({"on", "--to", scratch.path("trace")});
  CHECK(to.exit_code == 2);
  CHECK_CONTAINS(to.err, "--dump");
  const Outcome section = target.tracing({"on", "sched"});
  CHECK(section.exit_code == 2);
  CHECK_CONTAINS(section.err, "alloc");

  CHECK(scratch.names().empty());
  CHECK(code_mappings(target) == mappings);
  CHECK(target.evaluate("[defined?(BiopsyTracing), $\".grep(/objspace/)]") == "[nil, []]");
}

TEST_CASE("off --dump saves the sites before it clears them") {
  UntracedRuby target;
  const Scratch scratch;
  flip(target, {"on"});
  target.evaluate("work");
  flip(target, {"off", "--dump", scratch.path("heap.json"), "--max-pause", "5s"});
  check_work(biopsy_json({"heap", "generations", scratch.path("heap.json"), "all"}));
  CHECK(target.evaluate("with_sites($traced)") == "0");
}

TEST_CASE("the program's own tracing is seen and left alone, and its stale sites are cleared") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    target.evaluate("require 'objspace'; ObjectSpace.trace_object_allocations_start; work");
    CHECK(status_is_on(target.pid_text()));
    flip(target, {"on"});
    CHECK_CONTAINS(flip(target, {"off"}), "itself");
    CHECK_CONTAINS(flip(target, {"off"}), "itself");
    CHECK(target.is_tracing());
    CHECK(target.evaluate("with_sites($traced)") == "5000");

    target.evaluate("ObjectSpace.trace_object_allocations_stop");
    CHECK(!status_is_on(target.pid_text()));
    CHECK_CONTAINS(flip(target, {"status"}), "stale");
    flip(target, {"off"});
    CHECK(target.evaluate("with_sites($traced)") == "0");
  }
}

TEST_CASE("tracing that the program stopped can be turned on again") {
  UntracedRuby target;
  flip(target, {"on"});
  target.evaluate("ObjectSpace.trace_object_allocations_stop");
  CHECK_CONTAINS(flip(target, {"status"}), "the program stopped it");
  flip(target, {"on"});
  CHECK(target.is_tracing());
  flip(target, {"off"});
  CHECK(!target.is_tracing());
}

TEST_CASE("a Ruby that cannot load objspace is told so") {
  UntracedRuby target;
  target.evaluate("$LOAD_PATH.clear");
  const Outcome outcome = target.tracing({"on"});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "cannot load objspace");
  check_clean_exit(target);
}

TEST_CASE("a flip that is killed just as its script has loaded leaves nothing to warn about") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    const Scratch gate;
    target.evaluate(fmt::format(
        "TracePoint.new(:end) {{ |point| next unless point.self.name == 'BiopsyTracing'; "
        "File.write('{}', ''); sleep 0.001 until File.exist?('{}') }}.enable",
        gate.path("loaded"), gate.path("open")));
    Process killed({build_path("biopsy"), "tracing", "on", "-p", target.pid_text()});
    wait_until("it has loaded", [&] { return !gate.names().empty(); });
    kill(killed.pid(), SIGKILL);
    killed.finish();
    gate.write("open", "");
    flip(target, {"on"});
    CHECK(target.is_tracing());
    check_clean_exit(target);
  }
}

TEST_CASE("an exception that comes for the thread while it runs our code is not lost") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    target.send(
        "TracePoint.new(:end) { |point| Thread.new { Thread.main.raise('for main') }.join if "
        "point.self.name == 'BiopsyTracing' }.enable; begin; puts 'asleep'; sleep; "
        "rescue => error; error.message; end\n");
    target.wait_for("asleep");
    flip(target, {"on"});
    CHECK(target.wait_for("=> ") == "\"for main\"");
    CHECK(target.is_tracing());
  }
}

TEST_CASE("both debuggers flip tracing, and it outlasts them") {
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    UntracedRuby target;
    const Outcome on = run_in(debugger, target.pid(), "tracing on alloc");
    REQUIRE_MESSAGE(on.exit_code == 0, on.out);
    target.evaluate("work");
    const std::vector<Outcome> outcomes = run_in_debugger(
        debugger, target.pid(), {"tracing status", "heap generations all", "tracing off"});
    CHECK_CONTAINS(outcomes[0].out, "alloc");
    CHECK_CONTAINS(outcomes[1].out, fmt::format("untraced.rb:{}",
                                                line_of(UntracedRuby::program(), "# traced site")));
    CHECK_MESSAGE(outcomes[2].exit_code == 0, outcomes[2].out);
    CHECK(!target.is_tracing());
    CHECK(target.evaluate("with_sites($traced)") == "0");
    check_clean_exit(target);
  }
}

// Ruby gives a job to whichever thread next looks for one.
TEST_CASE("the thread that keeps a limit ends even if it is the one to turn tracing off") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    UntracedRuby target(ruby.executable);
    REQUIRE(target.tracing({"on", "--max-size", "4G"}).exit_code == 0);
    target.evaluate(
        "TracePoint.new(:c_return) { |point| next if Thread.current == Thread.main; "
        "point.disable; BiopsyTracing.off }.tap { |point| point.enable }.class");
    wait_until("it ends", [&] { return target.evaluate("Thread.list.size") == "1"; });
    CHECK(!target.is_tracing());
  }
}

}  // namespace
}  // namespace biopsy::test
