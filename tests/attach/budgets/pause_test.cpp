#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "attach/budgets/copy_pause.h"
#include "attach/procfs/proc.h"
#include "limited.h"

namespace biopsy::test {
namespace {

const std::vector<Words> kStopping{{"tracing", "on"},
                                   {"profile", "--exact", "-d", "50ms"},
                                   {"watch", "--time", "Item#size", "-d", "50ms"},
                                   {"fibers"},
                                   {"heap", "types"}};

TEST_CASE("every command that stops the target refuses a pause over the limit") {
  const Limited target(limited_ruby(0, "churn"));
  for (const Words& command : kStopping) {
    INFO(command[0]);
    check_refused(target.inspect({}, command + Words{"--max-pause", "1us"}), "--max-pause");
  }
  const Outcome doctor = target.inspect({}, {"doctor", "--max-pause", "1us"});
  CHECK_CONTAINS(doctor.out, "--max-pause");
  CHECK(!contains(doctor.err, "paused"));
}

TEST_CASE("the default limit allows a copy of 1,000 threads, and of 10,000 fibers") {
  for (const std::string many :
       {"1_000.times.map { Thread.new { sleep } }.each { |t| Thread.pass until t.stop? }",
        "10_000.times.map { Fiber.new { Fiber.yield }.tap(&:resume) }"}) {
    INFO(many);
    Process ruby(
        {"/usr/bin/ruby", "-e", "ALL = " + many + "; $stdout.syswrite \"ready\\n\"; sleep"});
    ruby.wait_for("ready");
    const Outcome summary = biopsy({"heap", "summary", "-p", ruby.pid_text()});
    INFO(summary.err);
    CHECK(summary.exit_code == 0);
    check_refused(biopsy({"heap", "summary", "-p", ruby.pid_text(), "--max-pause", "15ms"}),
                  "--max-pause");
  }
}

TEST_CASE("an estimate over the limit is measured, and huge pages then count for little") {
  constexpr size_t kBytes = 256 << 20;
  const auto estimate = [](Duration limit) { return estimate_copy_pause(getpid(), {}, limit); };
  const auto huge_bytes = [] {
    return proc::Fields("/proc/self/smaps_rollup").number("AnonHugePages").value_or(0) * 1024;
  };
  for (const int advice : {MADV_NOHUGEPAGE, MADV_HUGEPAGE}) {
    void* area = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(area != MAP_FAILED);
    madvise(area, kBytes, advice);
    std::memset(area, 1, kBytes);
    const Duration generous = estimate(std::chrono::hours(1));
    const Duration measured = estimate(generous * 9 / 10);
    if (advice == MADV_NOHUGEPAGE) CHECK(measured > generous / 3);
    if (huge_bytes() > kBytes * 99 / 100) CHECK(measured < generous * 9 / 10);
    munmap(area, kBytes);
  }
}

TEST_CASE("each says for how long it paused the target") {
  const Limited target(limited_ruby(0, "churn"));
  for (const Words& command :
       {kStopping[0], kStopping[1], Words{"doctor"}, Words{"tracing", "off"}}) {
    const Outcome outcome = target.inspect({}, command + Words{"--max-pause", "1m"});
    CHECK_CONTAINS(outcome.out + outcome.err, "paused");
  }
}

TEST_CASE("switching tracing and counting calls stop no thread but the main one") {
  const std::string code =
      "thread, = block_in_c(['poll'], 3600);"
      "$stdout.syswrite \"ready\\n#{thread.native_thread_id}\\n\"; $stdin.gets";
  Limited target(
      {"/usr/bin/ruby", "-r", source_path("tests/programs/blocked_calls.rb"), "-e", code});
  const int thread = std::stoi(target.read_line());
  wait_until("it sleeps",
             [&] { return contains(read_file(fmt::format("/proc/{}/wchan", thread)), "poll"); });
  const std::string switches = status_of(thread, "voluntary_ctxt_switches");
  for (const Words& command : {kStopping[0], kStopping[1]}) {
    CHECK(target.inspect({}, command + Words{"--max-pause", "1m"}).exit_code == 0);
  }
  CHECK(status_of(thread, "voluntary_ctxt_switches") == switches);
}

}  // namespace
}  // namespace biopsy::test
