#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "base/text.h"
#include "limited.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

constexpr int kCalls = 6;
#ifdef SYS_epoll_wait
constexpr int kWaitForEvents = SYS_epoll_wait;
#else
constexpr int kWaitForEvents = SYS_epoll_pwait;
#endif

Words blocked(const std::string& code) {
  return {"/usr/bin/ruby", "-r", source_path("tests/programs/blocked_calls.rb"), "-e", code};
}

TEST_CASE("however often it is stopped, each call ends by its own timeout, and not before") {
  Limited target(
      blocked("threads = block_in_c(BLOCKING_CALLS.keys, 2); $stdout.syswrite \"ready\\n\";"
              "threads.each(&:join); Process.setproctitle('ended'); sleep"));
  wait_until("all have ended", [&] {
    output_of({build_path("biopsy"), "fibers", "--max-pause", "1m", "-p", target.pid_text()});
    return contains(read_file("/proc/" + target.pid_text() + "/cmdline"), "ended") &&
           !contains(read_file("/proc/" + target.pid_text() + "/cmdline"), "block_in_c");
  });
  for (int i = 0; i < kCalls; ++i) {
    const std::string line = target.read_line();
    INFO(line);
    CHECK(split(line, ' ')[1] == "ended");
    CHECK(std::stod(line.substr(line.rfind(' '))) > 1.99);
  }
}

TEST_CASE("a call is made again with the time that it had left") {
  Limited target(blocked("$stdout.syswrite \"ready\\n\"; make_call('epoll_wait', 3600)"));
  const auto timeout = [&] {
    const std::string call = read_file("/proc/" + target.pid_text() + "/syscall");
    return call.starts_with(std::to_string(kWaitForEvents) + " ")
               ? std::stoll(std::string(split(call, ' ')[4]), nullptr, 16)
               : 0;
  };
  wait_until("it waits", [&] { return timeout() == 3'600'000; });
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(target.inspect({}, {"fibers", "--no-copy", "--max-pause", "1m"}).exit_code == 0);
  wait_until("it waits again", [&] { return timeout() != 0; });
  CHECK(timeout() < 3'600'000 - 250);  // less what the processor was stolen for
  CHECK(timeout() > 3'600'000 - 120'000);
}

TEST_CASE("a signal with a handler still interrupts a call") {
  Limited target(
      blocked("trap('USR1') {}; $stdout.syswrite \"ready\\n\"; make_call('read', 3600)"));
  const auto reads = [&] {
    return read_file("/proc/" + target.pid_text() + "/syscall")
        .starts_with(std::to_string(SYS_read) + " ");
  };
  wait_until("it reads", reads);
  CHECK(target.inspect({}, {"fibers", "--no-copy", "--max-pause", "1m"}).exit_code == 0);
  wait_until("it reads again", reads);
  kill(target.pid(), SIGUSR1);
  CHECK(target.read_line().starts_with("read EINTR"));
}

TEST_CASE("a sleep goes on through a dump in place, though another thread wants to run") {
  for (const auto& ruby : rubies()) {
    INFO(ruby.version);
    Limited target({ruby.executable, "-e",
                    "$stdout.sync = true; Thread.new { loop { sleep 0.001 } };"
                    "Thread.new { puts 'done' while $stdin.gets }; puts 'ready'; sleep"});
    for (int round = 0; round < 3; ++round) {
      CHECK(target.inspect({}, {"heap", "types", "--in-place"}).exit_code == 0);
      target.work("");
    }
  }
}

TEST_CASE("a main thread that is blocked in a C library is not woken") {
  Limited target(blocked("$stdout.syswrite \"ready\\n\"; make_call('poll', 3600)"));
  wait_until("it polls",
             [&] { return contains(read_file("/proc/" + target.pid_text() + "/wchan"), "poll"); });
  check_refused(target.inspect({}, {"tracing", "on"}), "blocked in a call from libffi");
  kill(target.pid(), SIGKILL);
  CHECK(target.finish().out == "");
}

// Attaching fails them once, which is the debugger's doing.
TEST_CASE("a debugger that lets the process run for us fails no more calls than attaching does") {
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    Limited target(blocked(
        "%w[read epoll_wait sigtimedwait].each { |name| Thread.new { loop { make_call(name, 3600) "
        "} }.then { |it| sleep 0.01 until it.stop? } }; $stdout.syswrite \"ready\\n\"; sleep"));
    const Outcome outcome = run_in(debugger, target.pid(), "profile -d 1s");
    CHECK_MESSAGE(outcome.exit_code == 0, outcome.out);
    kill(target.pid(), SIGKILL);
    const std::string said = target.finish().out;
    CHECK_MESSAGE(std::ranges::count(said, '\n') <= 3, said);
  }
}

}  // namespace
}  // namespace biopsy::test
