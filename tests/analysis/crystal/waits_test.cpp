#include <doctest/doctest.h>

#include <set>

#include "stuck_process.h"

namespace biopsy::test {
namespace {

using Kind = Wait::Kind;
using State = Fiber::State;

// The look at which each fiber has come to its last wait.
FiberSnapshot settled_look(const StuckProcess& program) {
  FiberSnapshot snapshot;
  wait_until("the scene is set", [&] {
    snapshot = program.look();
    std::set<std::string> parked;
    for (const Fiber& fiber : snapshot.fibers) {
      if (fiber.name == "main" && !fiber.is_runtimes && !fiber.wait) return false;  // after "ready"
      if (!fiber.name || !kParkedForGood.contains(*fiber.name)) continue;
      const bool locks = fiber.name == "left" || fiber.name == "right";
      if (!fiber.wait || (locks && fiber.wait->kind == Kind::kSleep)) return false;
      parked.insert(*fiber.name);
    }
    return parked == kParkedForGood;
  });
  return snapshot;
}

Wait wait_of(const FiberSnapshot& snapshot, const std::string& name) {
  return fiber_named(snapshot, name).wait.value_or(Wait{.detail = "it does not wait"});
}

void check_locks(const StuckProcess& program, const FiberSnapshot& snapshot) {
  for (const auto& [name, owner, mutex] : {std::tuple{"left", "right", "mutex-of-right"},
                                           {"right", "left", "mutex-of-left"},
                                           {"locker", "holder", "lock"}}) {
    const Wait wait = wait_of(snapshot, name);
    CHECK(wait.kind == Kind::kMutex);
    CHECK(to_string(wait.address) == program.said(mutex));
    CHECK(wait.depends_on == fiber_named(snapshot, owner).id);
    CHECK(!wait.may_end_by_itself);
  }
}

void check_channels(const StuckProcess& program, const FiberSnapshot& snapshot) {
  for (const std::string name : {"receiver", "second receiver", "orphan"}) {
    CAPTURE(name);
    const Wait wait = wait_of(snapshot, name);
    CHECK(wait.kind == Kind::kChannel);
    CHECK(wait.detail == "receive, unbuffered");
    CHECK((to_string(wait.address) == program.said("mailbox")) == (name != "orphan"));
    CHECK(wait.objects == std::vector{wait.address});
    CHECK(!wait.may_end_by_itself);
  }
  CHECK(wait_of(snapshot, "sender").detail == "send, 2 of 2 items");
  CHECK(to_string(wait_of(snapshot, "sender").address) == program.said("full"));

  const Wait select = wait_of(snapshot, "select");
  CHECK(select.kind == Kind::kSelect);
  CHECK(select.detail == "2 channels, no timeout");
  CHECK(select.objects.size() == 2);
  CHECK(!select.may_end_by_itself);
  const Wait timed = wait_of(snapshot, "timed select");
  CHECK(timed.kind == Kind::kSelect);
  CHECK_CONTAINS(timed.detail, "1 channel, 33m");
  CHECK(timed.may_end_by_itself);
}

void check_events(const StuckProcess& program, const FiberSnapshot& snapshot) {
  for (const Fiber& fiber : snapshot.fibers) {
    if (fiber.name != "sleeper") continue;
    CHECK((fiber.wait->kind == Kind::kSleep && fiber.wait->detail.starts_with("16m")));
  }
  CHECK(wait_of(snapshot, "forever").may_end_by_itself);
  for (const std::string name : {"reader", "acceptor"}) {
    const Wait wait = wait_of(snapshot, name);
    CHECK(wait.kind == Kind::kIo);
    CHECK_CONTAINS(wait.detail, "read fd " + program.said(name + "-fd") + ",");
    CHECK_CONTAINS(wait.detail, "127.0.0.1:" + program.said("port"));
  }
}

// What the program did not spawn, the runtime did.
void check_owners(const FiberSnapshot& snapshot) {
  const std::set<std::string> others{"spinner", "pooled", "isolated"};
  int mains = 0;
  for (const Fiber& fiber : snapshot.fibers) {
    const std::string name = fiber.name.value_or("");
    CAPTURE(name);
    CHECK(snapshot.stack_of(fiber).error == "");
    if (name == "main" && !fiber.is_runtimes) {
      ++mains;
    } else {
      CHECK(fiber.is_runtimes == !(kParkedForGood.contains(name) || others.contains(name)));
    }
    if (!fiber.is_runtimes && name != "spinner") CHECK(fiber.state == State::kWaiting);
  }
  CHECK(mains == 1);
}

TEST_CASE("every build says what each fiber waits for") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    const StuckProcess program(build, {"scene"});
    const FiberSnapshot snapshot = settled_look(program);
    check_locks(program, snapshot);
    check_channels(program, snapshot);
    check_events(program, snapshot);
    check_owners(snapshot);
    CHECK(fiber_named(snapshot, "spinner").state != State::kWaiting);
    if (!build.is_stripped()) CHECK(snapshot.notes.empty());
  }
}

TEST_CASE("among many fibers, whose stacks are read outside the stop, the waits are the same") {
  for (const CrystalBuild& build : crystal_builds()) {
    if (build.kind != "default" && build.kind != "mt") continue;
    INFO(build.name());
    const StuckProcess program(build, {"scene", "2000"});
    const FiberSnapshot snapshot = settled_look(program);
    CHECK(snapshot.fibers.size() > 2000);
    check_locks(program, snapshot);
    check_channels(program, snapshot);
    check_events(program, snapshot);
  }
}

TEST_CASE("every build has its threads, with what they run and what is queued") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    const StuckProcess program(build, {"hog"});
    const FiberSnapshot snapshot = program.look();
    const Fiber& hog = fiber_named(snapshot, "hog");
    CHECK((hog.state == State::kRunning && !hog.is_yielding));
    const auto thread = std::find_if(snapshot.threads.begin(), snapshot.threads.end(),
                                     [&](const FiberThread& t) { return t.running == hog.id; });
    REQUIRE(thread != snapshot.threads.end());
    CHECK(thread->id == hog.thread);
    const std::vector<Address> queue = thread->run_queue.value_or(std::vector<Address>());
    CHECK(std::count(queue.begin(), queue.end(), fiber_named(snapshot, "queued").id) == 1);
    const bool has_contexts = build.version == "1.21" && build.kind != "mt";
    CHECK(thread->scheduler == (has_contexts ? "execution context DEFAULT" : ""));
  }
}

bool is_at(const FiberSnapshot& snapshot, const std::string& name, uint32_t line) {
  const std::vector<Frame>& frames = snapshot.stack_of(fiber_named(snapshot, name)).frames;
  const auto own = std::find_if(frames.begin(), frames.end(),
                                [](const Frame& f) { return f.origin == Frame::Origin::kUser; });
  return own != frames.end() && own->line == line;
}

TEST_CASE("every build has lines, a stripped one from its twin") {
  for (const CrystalBuild& build : crystal_builds()) {
    INFO(build.name());
    const StuckProcess program(build, {"scene"});
    settled_look(program);
    const FiberOptions options{.reachability = false,
                               .symbols_file = build.is_stripped() ? build.unstripped() : ""};
    const FiberSnapshot snapshot = program.look(options);
    CHECK(snapshot.notes.empty());
    // Optimized code leaves no frame for a function whose last act is a call.
    if (!build.kind.starts_with("release")) {
      CHECK(is_at(snapshot, "left", line_of(build.source(), "the second lock")));
      CHECK(is_at(snapshot, "receiver", line_of(build.source(), "the receive")));
      CHECK(wait_of(snapshot, "forever").detail == "no time limit");
    }
    CHECK(is_at(snapshot, "reader", line_of(build.source(), "# the read")));
    const Frame* site = snapshot.spawn_site_of(fiber_named(snapshot, "orphan"));
    CHECK(site->line == line_of(build.source(), "the orphan"));
    wait_until("the spinner is seen to yield",
               [&] { return fiber_named(program.look(options), "spinner").is_yielding; });
  }
}

TEST_CASE("the symbols of another build are refused") {
  const StuckProcess program(*crystal_build("1.6-stripped"), {"crowd", "1"});
  const auto error_with = [&](const std::string& file) -> std::string {
    try {
      program.look({.symbols_file = file});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  CHECK_CONTAINS(error_with(crystal_build("1.6-debug")->program()), "is not the same build");
  CHECK_CONTAINS(error_with(crystal_build("1.6-stripped")->program()), "is stripped too");
  CHECK_CONTAINS(error_with(crystal_source("stuck")), "is not an executable");
  CHECK_CONTAINS(error_with("/no/such/file"), "cannot open");
}

TEST_CASE("a parked fiber's saved registers are those of its innermost frame") {
  const StuckProcess program(*crystal_build("1.6-default"), {"hog"});
  const FiberSnapshot snapshot = program.look();
  const PtraceTarget target(program.pid(), build_path("biopsy"));
  const Fiber& main = fiber_named(snapshot, "main");
  CHECK(crystal::saved_registers(target, main.id).program_counter() - 1 ==
        snapshot.stack_of(main).frames.at(0).address);
  CHECK_THROWS_AS(crystal::saved_registers(target, fiber_named(snapshot, "hog").id), Error);
  CHECK_THROWS_AS(crystal::saved_registers(target, fiber_named(snapshot, "queued").id), Error);
  CHECK_THROWS_AS(crystal::saved_registers(target, Address(16)), Error);
}

}  // namespace
}  // namespace biopsy::test
