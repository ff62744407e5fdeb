#include <atomic>
#include <thread>

#include "attach/targets/ptrace_target.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;
using End = SampledRun::End;

struct Counter : Process {
  Counter() : Process(ruby_program("counter")) { wait_for("ready"); }

  PtraceTarget target{pid(), build_path("biopsy")};
  Monitor silent;
};

TEST_CASE("a sampler reads on its own thread, and ends the run when it has enough") {
  Counter counter;
  const auto caller = std::this_thread::get_id();
  std::atomic<int> ticks = 0;
  std::atomic<bool> was_served = false;
  const auto tick = [&] {
    CHECK(std::this_thread::get_id() != caller);
    counter.target.read<char>(counter.target.entry_point());
    return ++ticks < 20 || !was_served;
  };
  const auto meanwhile = [&] { was_served = std::this_thread::get_id() == caller; };
  const SampledRun run =
      counter.target.run_with({1ms, true, tick, meanwhile}, std::nullopt, counter.silent);
  CHECK(run.end == End::kDone);
  CHECK(ticks >= 20);
}

TEST_CASE("of the ticks that a stall has cost, only the latest are made up, and apart") {
  Counter counter;
  std::vector<Clock::time_point> times;
  const auto tick = [&] {
    if (times.empty()) std::this_thread::sleep_for(200ms);
    times.push_back(Clock::now());
    return times.size() <= 50;
  };
  counter.target.run_with({2ms, false, tick}, std::nullopt, counter.silent);
  CHECK(times.back() - times.front() >= 70ms);
  for (size_t i = 1; i < times.size(); ++i) CHECK(times[i] - times[i - 1] >= 500us);
}

TEST_CASE("a run says how it ended") {
  Counter counter;
  Sampler sampler{1ms, false, [] { return true; }};
  SUBCASE("its time is up") {
    const SampledRun run = counter.target.run_with(sampler, 50ms, counter.silent);
    CHECK(run.end == End::kElapsed);
    CHECK(run.elapsed >= 50ms);
  }
  SUBCASE("Ctrl-C") {
    struct : Monitor {
      void check() override { throw Cancelled(); }
    } pressed;
    CHECK(counter.target.run_with(sampler, std::nullopt, pressed).end == End::kInterrupted);
    CHECK_THROWS_AS(counter.target.let_run(1ms, pressed), Cancelled);
  }
  SUBCASE("the target exits under a tick") {
    const Address entry = counter.target.entry_point();
    sampler.tick = [&]() -> bool {
      kill(counter.pid(), SIGKILL);
      for (;;) counter.target.read<char>(entry);
    };
    CHECK(counter.target.run_with(sampler, std::nullopt, counter.silent).end == End::kExited);
  }
  SUBCASE("a tick fails") {
    sampler.tick = []() -> bool { throw Error("bad tick"); };
    CHECK_THROWS_WITH(counter.target.run_with(sampler, std::nullopt, counter.silent), "bad tick");
  }
}

}  // namespace
}  // namespace biopsy::test
