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
