#include "flips.h"

namespace biopsy::test {
namespace {

void await_no_watcher(UntracedRuby& target) {
  wait_until("the watcher ends", [&] { return target.evaluate("Thread.list.size") == "1"; });
}

TEST_CASE("--for ends tracing unattended, in a forked worker too") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    // The program forks as soon as tracing has started, however slow this test is.
    target.send("$VERBOSE = false; sleep 0.001 until $biopsy_tracing_state; work; fork_worker\n");
    flip(target, {"on", "--for", "400ms"});
    const std::string worker = target.wait_for("=> ");
    await_no_watcher(target);
    CHECK(!target.is_tracing());
    CHECK(target.evaluate("with_sites($traced)") == "0");
    wait_until("the worker's tracing ends", [&] {
      return contains(biopsy({"tracing", "status", "-p", worker}).out, "time was up");
    });
    CHECK(!status_is_on(worker));
    check_clean_exit(target);
  }
}

TEST_CASE("a forked worker's tracing is its own to see and to end") {
  UntracedRuby target;
  flip(target, {"on", "--for", "1h"});
  const std::string worker = target.evaluate("fork_worker");
  CHECK(status_is_on(worker));
  CHECK(biopsy({"tracing", "off", "-p", worker}).exit_code == 0);
  CHECK(!status_is_on(worker));
  CHECK(target.is_tracing());
}

TEST_CASE("--max-size ends tracing once the process has grown by that much") {
  UntracedRuby target;
  target.evaluate("($before = 'x' * 50_000_000).size");
  flip(target, {"on", "--max-size", "30M"});
  CHECK(target.is_tracing());
  target.evaluate("($after = 'x' * 50_000_000).size");
  await_no_watcher(target);
  CHECK(!target.is_tracing());
  CHECK_CONTAINS(flip(target, {"status"}), "grown");
}

TEST_CASE("a limit keeps no program from exiting") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    flip(target, {"on", "--for", "1h", "--max-size", "1G"});
    target.evaluate("(Thread.list - [Thread.current]).each(&:join).size");
    check_clean_exit(target);
  }
}

TEST_CASE("Ruby detects a deadlock whenever no limit is running") {
  UntracedRuby target;
  flip(target, {"on", "--for", "1h"});
  SUBCASE("after off") {
    flip(target, {"off"});
  }
  SUBCASE("after an on without one") {
    flip(target, {"on"});
  }
  CHECK_CONTAINS(target.finish("Thread::Queue.new.pop\n").err, "No live threads left");
}

TEST_CASE("tracing does not start if its limit cannot be kept") {
  UntracedRuby target;
  target.evaluate("def Thread.new = raise(ThreadError)");
  const Outcome outcome = target.tracing({"on", "--for", "1h"});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "cannot start a thread");
  CHECK(!target.is_tracing());
}

TEST_CASE("tracing does not outlive the thread that keeps its limit") {
  UntracedRuby target;
  flip(target, {"on", "--for", "1h"});
  target.evaluate("Thread.list.find(&:name).kill");
  await_no_watcher(target);
  CHECK(!target.is_tracing());
  check_clean_exit(target);
}

}  // namespace
}  // namespace biopsy::test
