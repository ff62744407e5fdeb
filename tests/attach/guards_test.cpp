#include <filesystem>
#include <fstream>

#include "attach/headroom.h"
#include "base/text.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

Words confined(const std::string& policy) {
  return {build_path("confine"), policy};
}

// Makes the files of a fake /proc or /sys.
void put(const Scratch& scratch, const std::string& name, const std::string& content) {
  fs::create_directories(fs::path(scratch.path(name)).parent_path());
  scratch.write(name, content);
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
    check_refused(run_in(Front::kGdb, holder.pid(), "heap types"), policy[1]);
    check_refused(run_in(Front::kLldb, holder.pid(), "heap types"), "that we cannot read");
    holder.check_undisturbed();
    check_summary_of_holder(biopsy(summary_of(holder.pid()) + Words{"--in-place"}));
  }
  RubyHolder holder("io", confined("container") + Words{"/usr/bin/ruby"});
  check_summary_of_holder(biopsy(summary_of(holder.pid())));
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

TEST_CASE("headroom is the least of the machine's and of every cgroup's above the process") {
  const Scratch fake;
  put(fake, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  put(fake, "proc/7/cgroup", "0::/pods/shop/app\n");
  put(fake, "proc/self/mountinfo",
      "30 20 0:26 /pods " + fake.path("sys") + " rw shared:4 - cgroup2 cgroup2 rw\n");
  put(fake, "sys/shop/app/memory.max", "max\n");
  const Headroom headroom(7, fake.path("proc"));
  CHECK(headroom.read().bytes == 8000 * 1024);

  put(fake, "sys/shop/memory.max", "5000\n");
  put(fake, "sys/shop/memory.current", "4500\n");
  put(fake, "sys/shop/memory.stat", "anon 4000\nactive_file 100\ninactive_file 200\n");
  CHECK(headroom.read().bytes == 800);
  CHECK(headroom.read().where == "in its cgroup /pods/shop");
}

// A cgroup below the test's own, where the machine has version 1's memory controller.
struct MemoryCgroup {
  std::string folder;

  MemoryCgroup() {
    const std::string own = read_file("/proc/self/cgroup");
    for (const std::string_view line : split(own, '\n')) {
      const size_t at = line.find(":memory:");
      if (at == line.npos) continue;
      folder = "/sys/fs/cgroup/memory" + std::string(line.substr(at + 8)) + "/biopsy-test-" +
               std::to_string(getpid());
    }
    if (mkdir(folder.c_str(), 0755) != 0) folder.clear();
  }
  ~MemoryCgroup() { rmdir(folder.c_str()); }
};

TEST_CASE("a copy that would not fit in the process's real cgroup is refused") {
  const MemoryCgroup cgroup;
  if (cgroup.folder.empty()) return skip("cannot make a memory cgroup of version 1");
  RubyHolder holder("asleep",
                    {"sh", "-c", "echo $$ > " + cgroup.folder + R"(/cgroup.procs; exec "$@")", "sh",
                     "/usr/bin/ruby"});
  const auto leave_free = [&](uint64_t mib) {
    std::ofstream(cgroup.folder + "/memory.limit_in_bytes")
        << (std::stoull(status_of(holder.pid(), "RssAnon")) << 10) + (mib << 20);
  };
  leave_free(12);
  const Outcome refusal = biopsy(summary_of(holder.pid()));
  check_refused(refusal, "is free in its cgroup");
  check_refused(refusal, "--in-place");
  leave_free(100);
  check_summary_of_holder(biopsy(summary_of(holder.pid())));
  holder.check_undisturbed();
}

}  // namespace
}  // namespace biopsy::test
