#include "fixtures.h"

namespace biopsy::test {
namespace {

Words confined(const std::string& policy) {
  return {build_path("confine"), policy};
}

TEST_CASE("an expected pause over --max-pause is refused, with a limit that would do") {
  RubyHolder holder("asleep");
  const Outcome refusal = biopsy(summary_of(holder.pid()) + Words{"--max-pause", "10us"});
  check_refused(refusal, "--in-place");
  const size_t advice = refusal.err.find("--max-pause ") + 12;
  const std::string limit = refusal.err.substr(advice, refusal.err.find('.', advice) - advice);
  check_summary_of_holder(biopsy(summary_of(holder.pid()) + Words{"--max-pause", limit}));
  holder.check_undisturbed();
}

TEST_CASE("a seccomp filter that rules out the copy is named, and a container's is no obstacle") {
  if (getuid() != 0) return skip("only root can read a seccomp filter");
  for (const Words& policy :
       {Words{"kill", "would kill it for clone"}, Words{"forbid", "forbids clone"}}) {
    RubyHolder holder("asleep", confined(policy[0]) + Words{"/usr/bin/ruby"});
    check_refused(biopsy(summary_of(holder.pid())), policy[1]);
    for (const Front debugger : kDebuggers) {
      check_refused(run_in(debugger, holder.pid(), "heap types"), policy[1]);
    }
    holder.check_undisturbed();
    check_summary_of_holder(biopsy(summary_of(holder.pid()) + Words{"--in-place"}));
  }
  RubyHolder holder("io", confined("container") + Words{"/usr/bin/ruby"});
  for (const Front front : kFronts) {
    check_summary_of_holder(run_in(front, holder.pid(), "heap summary --json -q"));
  }
  holder.check_undisturbed();
}

TEST_CASE("a call that the stub makes only when it fails is checked too") {
  if (getuid() != 0) return skip("only root can read a seccomp filter");
  constexpr const char* kDiesOfKill = R"(
    steps = [[0x20, 0, 0, 0], [0x15, 0, 1, 62], [6, 0, 0, 0x80000000], [6, 0, 0, 0x7fff0000]]
    filter = steps.map { |step| step.pack("SCCL") }.join
    program = [steps.size, filter].pack("QP")
    syscall(157, 22, 2, [program].pack("P").unpack1("Q"))
    $stdout.sync = true
    puts "ready"
    sleep
  )";
  Process target({"/usr/bin/ruby", "-e", kDiesOfKill});
  target.wait_for("ready");
  check_refused(biopsy(summary_of(target.pid())), "would kill it for kill");
}

TEST_CASE("under the target's own filter, which it cannot read, biopsy tries the copy on itself") {
  for (const std::string policy : {"container", "kill"}) {
    RubyHolder holder("asleep", confined(policy) + Words{"/usr/bin/ruby"});
    // LeakSanitizer makes such a clone too, on its way out.
    const Outcome outcome = run(Words{"env", "ASAN_OPTIONS=detect_leaks=0"} + confined(policy) +
                                Words{build_path("biopsy")} + summary_of(holder.pid()));
    if (policy == "kill") {
      check_refused(outcome, "would kill it for making a copy");
    } else {
      check_summary_of_holder(outcome);
    }
    holder.check_undisturbed();
  }
}

TEST_CASE("the check is needed: skipping it lets the filter kill the process") {
  RubyHolder holder("asleep",
                    Words{"prlimit", "--core=0"} + confined("kill") + Words{"/usr/bin/ruby"});
  CHECK(biopsy(summary_of(holder.pid()) + Words{"--skip-check", "seccomp"}).exit_code == 1);
  CHECK(holder.finish().exit_code == 128 + SIGSYS);
}

}  // namespace
}  // namespace biopsy::test
