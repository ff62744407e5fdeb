#include <csignal>
#include <memory>

#include "flips.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

// Its `tracing on` says "starting", and then waits for a line of input.
void hold_up_the_start(UntracedRuby& target) {
  target.evaluate(
      "require 'objspace'; ObjectSpace.singleton_class.prepend(Module.new { "
      "def trace_object_allocations_start; puts 'starting'; "
      "nil until $stdin.read_nonblock(1, exception: false).is_a?(String); super; end }); 0");
}

Outcome interrupt_at_the_start(UntracedRuby& target, const Words& more = {}) {
  Process switching(Words{build_path("biopsy"), "tracing", "on", "-p", target.pid_text()} + more);
  target.wait_for("starting");
  REQUIRE(kill(switching.pid(), SIGINT) == 0);
  // It sleeps between its looks at the job, and each look takes notice of Ctrl-C.
  const auto status = [&](const char* key) { return status_of(switching.pid(), key); };
  const int waits_before = std::stoi(status("voluntary_ctxt_switches"));
  wait_until("it has looked again", [&] {
    return status("State").starts_with('Z') ||
           std::stoi(status("voluntary_ctxt_switches")) > waits_before + 10;
  });
  target.send("\n");
  return switching.finish();
}

TEST_CASE("Ctrl-C before `tracing on` has reached a safe point leaves tracing off for good") {
  UntracedRuby target;
  flip(target, {"on"});  // so that the next job is the switch itself, and not its loading
  flip(target, {"off"});
  target.send(
      "require 'fiddle'; read = Fiddle::Function.new(Fiddle.dlopen(nil)['read'], "
      "[Fiddle::TYPE_INT, Fiddle::TYPE_VOIDP, Fiddle::TYPE_LONG], Fiddle::TYPE_LONG, "
      "need_gvl: true); puts 'reading'; read.call(0, +' ', 1)\n");
  target.wait_for("reading");
  wait_until("it reads with the GVL held",
             [&] { return contains(read_file("/proc/" + target.pid_text() + "/wchan"), "pipe"); });

  // It is stopped a few times before the job is posted, and then five times a second.
  const auto waits = [&] { return std::stoi(status_of(target.pid(), "voluntary_ctxt_switches")); };
  const int waits_before = waits();
  Process switching({build_path("biopsy"), "tracing", "on", "-p", target.pid_text()});
  wait_until("the job is posted", [&] { return waits() > waits_before + 60; });
  CHECK_CONTAINS(switching.interrupt().err, "cancelled");

  CHECK(target.evaluate("") == "1");
  CHECK(!target.is_tracing());
  flip(target, {"on"});
  CHECK(target.is_tracing());
  check_clean_exit(target);
}

TEST_CASE("Ctrl-C while `tracing on` takes effect lets it finish, and say that tracing is on") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    UntracedRuby target(ruby.executable);
    hold_up_the_start(target);
    const Outcome outcome = interrupt_at_the_start(target);
    CHECK_MESSAGE(outcome.exit_code == 0, outcome.err);
    CHECK_CONTAINS(outcome.out, "is on");
    CHECK(target.is_tracing());
    check_clean_exit(target);
  }
}

TEST_CASE("Ctrl-C switches no further worker, and names the processes that were switched") {
  std::unique_ptr<UntracedRuby> parent;
  std::string worker;
  do {
    parent = std::make_unique<UntracedRuby>();
    flip(*parent, {"on"});  // so that the worker has the script, and its first job is the switch
    flip(*parent, {"off"});
    worker = parent->evaluate("fork_worker");
  } while (std::stoi(worker) < parent->pid());  // the lowest id goes first, and ids wrap around
  hold_up_the_start(*parent);
  const Outcome outcome = interrupt_at_the_start(*parent, {"--children"});
  CHECK_CONTAINS(outcome.err, "done before Ctrl-C: " + parent->pid_text() + ".");
  CHECK_CONTAINS(outcome.err, "cancelled");
  CHECK(parent->is_tracing());
  CHECK(!status_is_on(worker));
}

}  // namespace
}  // namespace biopsy::test
