#include <unistd.h>

#include <csignal>

#include "kernel_core.h"
#include "support/answers.h"

namespace biopsy::test {
namespace {

const std::string kRuby = "/usr/bin/ruby";

const Words kCallers{"Kernel#die",       "Object#resize", "block in Object#upload", "yield_from_c",
                     "Kernel#through_c", "Object#upload", "block in <main>"};

TEST_CASE(
    "each Ruby's core has the first signal, and C and Ruby frames in the order of the calls") {
  if (!has_kernel_cores()) return;
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Dying segv(crashing_ruby(ruby.executable, "segv"));
    const Json listing = segv.fibers();
    check_worker_crashed(listing, "SIGSEGV", "0x8");
    CHECK_CONTAINS(listing["crash"]["stack"][0]["function"].text(), "strlen");
    check_order(listing["crash"]["stack"], Words{"die_in_c", "die_method"} + kCallers);
    CHECK(listing["fibers"].where("name", "idle")["waits_on"]["kind"].text() == "queue");

    const Json of_bus = Dying(crashing_ruby(ruby.executable, "bus")).fibers();
    check_worker_crashed(of_bus, "SIGBUS", "0x40000000");
    check_order(of_bus["crash"]["stack"], Words{"die_in_c"} + kCallers);

    const Json of_abort = Dying(crashing_ruby(ruby.executable, "abort")).fibers();
    check_worker_crashed(of_abort, "SIGABRT", "");
    check_order(of_abort["crash"]["stack"], Words{"abort", "die_in_c"} + kCallers);
  }
}

TEST_CASE("fibers and report open with a Ruby's crash in every front end") {
  if (!has_kernel_cores()) return;
  Dying segv(crashing_ruby(kRuby, "segv"));
  const std::string source = source_path("tests/programs/crashes.rb");
  check_headline(kRuby, segv.core(),
                 "Crashed: SIGSEGV at 0x8 in strlen, from Object#resize at " + source + ":" +
                     std::to_string(line_of(source, "# the crash")) + ", on worker (thread ");

  const Json with_locals = segv.fibers({"--locals"});
  for (const Json& frame : with_locals["crash"]["stack"].items()) {
    const bool is_resize =
        !frame["function"].is_null() && frame["function"].text() == "Object#resize";
    if (is_resize) CHECK(frame["locals"].where("name", "how")["value"].text() == "\"segv\"");
  }
  check_order(with_locals["crash"]["stack"], kCallers);
}

TEST_CASE("a call through a bad pointer is followed back to its caller") {
  if (!has_kernel_cores()) return;
  const Json listing = Dying(crashing_ruby(kRuby, "jump")).fibers();
  check_worker_crashed(listing, "SIGSEGV", "0x10");
  check_order(listing["crash"]["stack"], Words{"die_in_c"} + kCallers);
}

TEST_CASE("a crash on a library's own thread blames no fiber") {
  if (!has_kernel_cores()) return;
  const Json crash = Dying(crashing_ruby(kRuby, "thread")).fibers()["crash"];
  CHECK(crash["address"].text() == "0x8");
  CHECK(crash["fiber"].is_null());
  check_order(crash["stack"], {"strlen", "own_thread"});
}

TEST_CASE("a crash that overwrote the innermost Ruby frame still has the others") {
  if (!has_kernel_cores()) return;
  const Json crash = Dying(crashing_ruby(kRuby, "scribble")).fibers()["crash"];
  check_order(crash["stack"], Words{"die_in_c"} + Words(kCallers.begin() + 1, kCallers.end()));
  CHECK(crash["error"].text() == "its innermost Ruby frames were overwritten");
}

TEST_CASE("a crash that wrecked the interpreter still has its C frames") {
  if (!has_kernel_cores()) return;
  const Json listing = Dying(crashing_ruby(kRuby, "wreck")).fibers();
  CHECK(listing["crash"]["address"].text() == "0x8");
  check_order(listing["crash"]["stack"], {"strlen", "die_in_c"});
  CHECK_CONTAINS(notes_of(listing), "The fibers are unknown");
}

TEST_CASE("gcore's core is no crash, and a signal from outside is no fault") {
  if (!has_kernel_cores()) return;
  Dying waiting(crashing_ruby(kRuby, "wait"));
  waiting.wait_for("ready");
  wait_until("it sleeps", [&] {
    return contains(biopsy({"fibers", "main", "-p", waiting.pid_text()}).out, "waits on sleep");
  });
  const Scratch scratch;
  const std::string healthy = waiting.write_core(scratch.path("core"));
  CHECK(biopsy_json({"fibers", "--core", healthy})["crash"].is_null());
  CHECK(biopsy_json({"report", "--core", healthy})["crash"].is_null());

  kill(waiting.pid(), SIGSEGV);
  const Json listing = waiting.fibers();
  CHECK(listing["crash"]["signal"].text() == "SIGSEGV");
  CHECK(listing["crash"]["address"].is_null());
  CHECK(listing["crash"]["sender"].integer() == getpid());
  CHECK(listing["fibers"].where("name", "main")["state"].text() == "waiting");
}

}  // namespace
}  // namespace biopsy::test
