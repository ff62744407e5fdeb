#include <fcntl.h>
#include <sys/file.h>

#include "attach/targets/ptrace_target.h"
#include "attach/undo/process_locks.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

// holder.rb as pid 1 of its own namespaces, owned by nobody, with nothing writable, running a Ruby
// at a path that exists only inside.
constexpr const char* kContainer = R"(
  mount -t tmpfs none /mnt
  mkdir /mnt/bin /mnt/lib
  cp -L /usr/bin/ruby /mnt/bin/ && cp -L /usr/lib/*/libruby-3.1.so.3.1 /mnt/lib/ && cp "$1" /mnt/
  ln -s "$2" /mnt/out && ln -s /mnt/holder.rb /mnt/in
  for folder in /tmp /var/tmp; do mount -t tmpfs -o ro none $folder; done
  cd /mnt && LD_LIBRARY_PATH=/mnt/lib exec setpriv --reuid=65534 --regid=65534 --clear-groups \
    --pdeathsig KILL bin/ruby holder.rb io
)";

TEST_CASE("from the host, a process in other namespaces and of another user is dumped") {
  if (run({"unshare", "-pmf", "true"}).exit_code != 0 || getuid() != 0) {
    return skip("cannot make namespaces");
  }
  const Scratch host;
  Process container({"unshare", "-pmfin", "--mount-proc", "sh", "-ec", kContainer, "sh",
                     source_path("tests/programs/holder.rb"), host.write("secret", "the host's")});
  container.wait_for("ready");
  const int pid = children_of(container.pid()).at(0);
  REQUIRE(status_of(pid, "NSpid").ends_with("\t1"));

  check_summary_of_holder(biopsy(summary_of(pid)));
  check_summary_of_holder(biopsy(summary_of(pid) + Words{"--in-place"}));
  CHECK(children_of(pid).empty());
  kill(pid, SIGUSR1);
  CHECK(container.read_line() == "noticed: []");

  // A run inside the container would lock this file, and not the one in the host's /proc.
  {
    const Descriptor inside(
        open(("/proc/" + std::to_string(pid) + "/root/proc/1/mem").c_str(), O_RDONLY | O_CLOEXEC));
    REQUIRE(flock(inside.number(), LOCK_EX) == 0);
    struct : Monitor {
      void check() override { throw Error("it has to wait"); }
    } impatient;
    CHECK_THROWS_WITH(wait_for_turn(pid, impatient), "it has to wait");
  }

  // Through /proc, an absolute link would lead to the host's file.
  REQUIRE(read_file("/proc/" + std::to_string(pid) + "/root/mnt/out") == "the host's");
  const PtraceTarget target(pid, build_path("biopsy"));
  CHECK(!target.open_path("/mnt/out"));
  CHECK(!target.open_path("/../.." + host.path("secret")));
  CHECK(!target.open_path("/dev/zero"));
  CHECK(static_cast<bool>(target.open_path("/mnt/in")));
}

TEST_CASE("an ordinary user dumps their own process, whose binaries were deleted and replaced") {
  const PublicScratch scratch;
  const Words as_user = getuid() == 0 ? kAsNobody + Words{"--pdeathsig=KILL"} : Words{};
  REQUIRE(
      run({"sh", "-c", R"(cp -L /usr/bin/ruby /usr/lib/*/libruby-3.1.so.3.1 "$0")", scratch.path()})
          .exit_code == 0);
  Process holder(as_user + Words{"env", "LD_LIBRARY_PATH=" + scratch.path(), scratch.path("ruby"),
                                 scratch.path("holder.rb"), "four-busy"});
  holder.wait_for("ready");
  unlink(scratch.path("ruby").c_str());
  unlink(scratch.path("libruby-3.1.so.3.1").c_str());
  scratch.write("libruby-3.1.so.3.1", "another release");
  REQUIRE(contains(read_file("/proc/" + holder.pid_text() + "/maps"), "3.1 (deleted)"));

  const Words command = as_user + Words{scratch.path("biopsy")} + summary_of(holder.pid());
  check_summary_of_holder(run(command));
  check_summary_of_holder(run(command + Words{"--in-place"}));
  CHECK(children_of(holder.pid()).empty());
  kill(holder.pid(), SIGUSR1);
  CHECK(holder.read_line() == "noticed: []");
}

}  // namespace
}  // namespace biopsy::test
