// The heap of a Ruby that can run no code: in a core, or while native code keeps the GVL.

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

Json answer_of(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);
  return Json::parse(outcome.out.substr(outcome.out.find('{')));
}

TEST_CASE("a core holds exactly what the program does, in the shell and in both debuggers") {
  const RubyHolder holder("io");
  const Scratch scratch;
  const std::string core = holder.write_core(scratch.path("core"));
  const Json summary = biopsy_json({"heap", "summary", "--core", core});
  check_holdings(summary);
  CHECK(summary["estimated"].flag());
  CHECK_CONTAINS(biopsy({"heap", "summary", "--core", core}).out, "Estimate:");
  for (const Front debugger : kDebuggers) {
    const Words open = debugger == Front::kGdb
                           ? Words{"file /usr/bin/ruby", "core-file " + core}
                           : Words{"target create /usr/bin/ruby --core " + core};
    check_holdings(
        answer_of(run_in_debugger(debugger, 0, open + Words{"heap summary --json"}).back()));
  }
}

TEST_CASE("a core whose libraries are missing says so") {
  const RubyHolder holder("io");
  const Scratch scratch;
  const std::string root = scratch.path("root");
  const Words command{"heap",      "summary", "--core", holder.write_core(scratch.path("core")),
                      "--sysroot", root};
  CHECK_CONTAINS(biopsy(command).err, root + ": no such file");
  output_of({"mkdir", root});
  output_of({"sh", "-c", "cp --parents $(realpath /usr/bin/ruby) " + root});
  CHECK_CONTAINS(biopsy(command).err, "needs libraries that are missing");
}

TEST_CASE("the core of a Ruby with jemalloc holds what the program does") {
  const RubyHolder holder("io", {"env", "LD_PRELOAD=libjemalloc.so.2", "/usr/bin/ruby"});
  REQUIRE(contains(read_file("/proc/" + holder.pid_text() + "/maps"), "libjemalloc"));
  const Scratch scratch;
  const Json found =
      biopsy_json({"heap", "summary", "--core", holder.write_core(scratch.path("core"))});
  check_holdings(found);
  const Json expected =
      biopsy_json({"heap", "summary", "-p", holder.pid_text(), "--max-pause", "1m"});
  CHECK(found["reachable"]["objects"].number() ==
        doctest::Approx(expected["reachable"]["objects"].number()).epsilon(0.01));
}

TEST_CASE("a core whose list of pages is damaged is refused") {
  const RubyHolder holder("io");
  const Scratch scratch;
  const std::string core = holder.write_core(scratch.path("core"));
  const std::string page =
      biopsy_json({"heap", "find", "--core", core, "-t", "Thread"})["objects"][0]["address"].text();
  // The record of its page loses the place of the slots.
  const std::string bytes = read_file(core);
  const uint64_t start = std::stoull(page, nullptr, 16) & ~uint64_t{0x3fff};
  const uint64_t first_slot = (start + 8 + 39) / 40 * 40;
  const std::string pointer(reinterpret_cast<const char*>(&first_slot), 8);
  scratch.write("damaged", replaced(bytes, pointer, std::string(8, '\x08')));
  const Outcome outcome = biopsy({"heap", "summary", "--core", scratch.path("damaged")});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "see that it is whole");
}

TEST_CASE("a core of a Ruby that keeps compacting is refused, or else right") {
  Process program({"/usr/bin/ruby", "-e", R"(
    class Item; end
    KEPT = Array.new(20_000) { Item.new }
    puts "ready"; $stdout.flush
    loop { KEPT.map! { Item.new }; GC.compact })"});
  program.wait_for("ready");
  for (int round = 0; round < 4; ++round) {
    const Scratch scratch;
    const Outcome outcome =
        biopsy({"heap", "summary", "--json", "--core", program.write_core(scratch.path("core"))});
    if (outcome.exit_code != 0) {
      CHECK_CONTAINS(outcome.err, "in the middle of compacting");
    } else {
      CHECK(answer_of(outcome)["by_type"].where("type", "Item")["objects"].integer() >= 20'000);
    }
  }
}

TEST_CASE("a core whose Arrays all claim the same large memory is refused") {
  Process program({"/usr/bin/ruby", "-rfiddle", "-e", R"(
    GC.disable
    LARGE = Array.new(4_000_000, 1)
    body = ->(array) { Fiddle::Pointer.new(Fiddle.dlwrap(array) + 16) }
    CLAIMS = Array.new(20_000) { Array.new(10, 1) }
    CLAIMS.each { |array| body[array][0, 24] = body[LARGE][0, 24] }
    puts "ready"; $stdout.flush; sleep)"});
  program.wait_for("ready");
  const Scratch scratch;
  const Outcome outcome =
      biopsy({"heap", "summary", "--core", program.write_core(scratch.path("core"))});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "claim more memory than it has");
}

TEST_CASE("the heap is read and named while a thread is blocked with the GVL") {
  Process program({"/usr/bin/ruby", "-rfiddle", "-e", R"(
    module Audit; TRAIL = Array.new(500) { "t" * 10_000 }; end
    libc = Fiddle.dlopen(nil)
    lock = Fiddle::Function.new(libc["pthread_mutex_lock"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_INT, need_gvl: true)
    mutex = "\0" * 64
    lock.call(mutex)
    puts "ready"; $stdout.flush
    lock.call(mutex))"});
  program.wait_for("ready");
  wait_until("it is blocked", [&] {
    return contains(read_file("/proc/" + program.pid_text() + "/wchan"), "futex");
  });
  const auto check = [](const Json& summary) {
    CHECK(summary["estimated"].flag());
    CHECK(summary["top_retainers"].where("type", "Array")["name"].text() == "Audit::TRAIL");
    CHECK(summary["top_retainers"].where("type", "Array")["retained_objects"].integer() == 501);
  };
  for (const Front front : kFronts) {
    INFO(name_of(front));
    check(answer_of(run_in(front, program.pid(), "heap summary --json --max-pause 1m")));
  }
  const Scratch scratch;
  const Words source{"-p", program.pid_text(), "--max-pause", "1m"};
  const Outcome dumped = biopsy(Words{"heap", "dump", scratch.path("heap.json")} + source);
  CHECK_CONTAINS(dumped.err, "is an estimate");
  check(biopsy_json({"heap", "summary", scratch.path("heap.json")}));
  CHECK_CONTAINS(biopsy(Words{"heap", "summary", "--gc"} + source).err, "reached no safe point");
}

}  // namespace
}  // namespace biopsy::test
