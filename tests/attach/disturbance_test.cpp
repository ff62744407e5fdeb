#include <sys/socket.h>

#include <atomic>
#include <deque>
#include <thread>

#include "attach/guardian/channel.h"
#include "attach/guardian/requests.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

TEST_CASE("a suspended process is dumped, and stays suspended") {
  RubyHolder holder("io");
  kill(holder.pid(), SIGSTOP);
  const auto is_suspended = [&] { return status_of(holder.pid(), "State").starts_with("T"); };
  wait_until("it is suspended", is_suspended);
  const std::string threads = status_of(holder.pid(), "Threads");

  check_summary_of_holder(biopsy(summary_of(holder.pid())));
  check_refused(biopsy(summary_of(holder.pid()) + Words{"--in-place"}), "is suspended");
  wait_until("it is back in its stop", is_suspended);
  CHECK(status_of(holder.pid(), "Threads") == threads);
  CHECK(children_of(holder.pid()).empty());
  kill(holder.pid(), SIGCONT);
  holder.check_undisturbed();
}

TEST_CASE("every signal that is sent during dumps arrives") {
  for (const Front front : kFronts) {
    INFO(name_of(front));
    Process target(ruby_program("counter") + Words{front == Front::kShell ? "busy" : "idle"});
    target.wait_for("ready");
    const Scratch scratch;
    const std::string dump = "heap dump --force " + scratch.path("heap");
    std::atomic<int> sent = 0;
    if (front == Front::kShell) {
      const std::jthread sender([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); usleep(200)) sent += kill(target.pid(), 40) == 0 ? 1 : 0;
      });
      for (int round = 0; round < 10; ++round)
        CHECK(run_in(front, target.pid(), dump).exit_code == 0);
    } else {  // they are pending when the debugger makes its call
      const std::string send = "shell kill -40 " + target.pid_text();
      const auto outcomes = run_in_debugger(front, target.pid(), {send, send, dump, send, dump});
      CHECK_MESSAGE(outcomes.back().exit_code == 0, outcomes.back().out);
      sent = 3;
    }
    wait_until("all have been counted", [&] {
      target.send("\n");
      return std::stoi(target.read_line()) == sent;
    });
  }
}

TEST_CASE("several runs at once all succeed") {
  RubyHolder holder("thread-churn");
  std::deque<Process> runs;
  for (int i = 0; i < 3; ++i)
    runs.emplace_back(Words{build_path("biopsy")} + summary_of(holder.pid()));
  CHECK(biopsy_json({"doctor", "-p", holder.pid_text()})["commands"][0]["works"].flag());
  for (Process& each : runs) check_summary_of_holder(each.finish());
  holder.check_undisturbed();
}

TEST_CASE("a name that ends in .gz or .zst compresses, and --full lists free slots") {
  const RubyHolder holder("asleep");
  const Scratch scratch;
  for (const Words& unpack : {Words{"gzip", "heap.gz"}, Words{"zstd", "heap.zst"}}) {
    const std::string file = scratch.path(unpack[1]);
    biopsy_json({"heap", "dump", file, "--full", "-p", holder.pid_text()});
    const Outcome plain = run({unpack[0], "-dc", file});
    CHECK(plain.exit_code == 0);
    CHECK(contains(plain.out, R"("type":"NONE")"));
    check_holdings(biopsy_json({"heap", "summary", "-"}, plain.out));
  }
}

TEST_CASE("a command that is suspended in the middle of an answer does not hold the process") {
  Process target({"/usr/bin/ruby", "-e",
                  "200.times { Thread.new { sleep } }; $stdout.sync = true; puts 'ready'; "
                  "$stdin.each_line { puts 'alive' }"});
  target.wait_for("ready");
  int ends[2] = {-1, -1};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
  guardian::Channel channel{Descriptor(ends[0])};
  const Descriptor theirs(ends[1]);
  const int least = 1;  // so that the registers of fewer threads fill it
  REQUIRE(setsockopt(theirs.number(), SOL_SOCKET, SO_SNDBUF, &least, sizeof least) == 0);
  const int guardian_pid = start_detached(
      build_path("biopsy"), {.words = {guardian::kProcessName}, .descriptors = {theirs.number()}});

  channel.send(guardian::message_of(guardian::Stop{{target.pid()}}));
  wait_until("the answer has begun", [&] { return channel.is_ready({}); });
  target.send("\n");
  CHECK(target.read_line() == "alive");
  channel.close();
  wait_for_detached(guardian_pid);
}

}  // namespace
}  // namespace biopsy::test
