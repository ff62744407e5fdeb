#include "fibers/verdicts/verdicts.h"

#include <doctest/doctest.h>

#include <random>

namespace biopsy {
namespace {

using State = Fiber::State;
using Stuck = Fiber::Stuck;

TEST_CASE("a fiber is in a deadlock exactly if its endless waits lead back to it") {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const uint64_t count = 1 + random() % 12;
    FiberSnapshot snapshot;
    for (uint64_t id = 1; id <= count; ++id) {
      snapshot.fibers.push_back({.id = Address(id),
                                 .state = random() % 8 == 0 ? State::kRunnable : State::kWaiting,
                                 .wait = Wait{.depends_on = Address(random() % (count + 2)),
                                              .may_end_by_itself = random() % 8 == 0}});
    }
    find_deadlocks(snapshot);

    size_t in_cycles = 0;
    for (const Fiber& fiber : snapshot.fibers) {
      bool returns = false;
      const Fiber* at = &fiber;
      for (uint64_t step = 0; step < count && !returns; ++step) {
        const uint64_t next = at->wait->depends_on.value();
        if (at->state != State::kWaiting || at->wait->may_end_by_itself || next == 0 ||
            next > count)
          break;
        at = &snapshot.fibers[next - 1];
        returns = at == &fiber;
      }
      CHECK((fiber.stuck == Stuck::kDeadlock) == returns);
      in_cycles += returns ? 1 : 0;
    }
    for (const std::vector<Address>& cycle : snapshot.deadlocks) {
      in_cycles -= cycle.size();
      for (size_t i = 0; i < cycle.size(); ++i) {
        CHECK(snapshot.fibers[cycle[i].value() - 1].wait->depends_on ==
              cycle[(i + 1) % cycle.size()]);
      }
    }
    CHECK(in_cycles == 0);
  }
}

// One letter a look: y yields at line 1, z at line 2, c runs in the same function, w runs in
// another, s sleeps, e yields with no stack to be read, and u runs where unwinding stops.
Stuck verdict_after(std::string_view looks) {
  BusyFibers busy;
  FiberSnapshot snapshot;
  for (const char look : looks) {
    const bool yields = look == 'y' || look == 'z' || look == 'e';
    snapshot.stacks = {{{{.function = look == 'w' ? "work" : "wait",
                          .file = "app.cr",
                          .line = static_cast<uint32_t>(look),
                          .origin = Frame::Origin::kUser}}}};
    if (look == 'e') snapshot.stacks[0].frames.clear();
    if (look == 'u') snapshot.stacks[0] = {.frames = {Frame()}, .error = "no unwind information"};
    snapshot.fibers = {{.id = Address(1),
                        .state = look == 's' ? State::kWaiting
                                 : yields    ? State::kRunnable
                                             : State::kRunning,
                        .is_yielding = yields}};
    busy.add_look(snapshot);
  }
  busy.judge(snapshot, static_cast<int>(looks.size()));
  return snapshot.fibers[0].stuck;
}

TEST_CASE("only a fiber that stays in one yield loop spins, and only one that never yields hogs") {
  CHECK(verdict_after("yyyyyyyy") == Stuck::kSpinning);
  CHECK(verdict_after("yycyyycy") == Stuck::kSpinning);
  CHECK(verdict_after("yyyeyyyy") == Stuck::kSpinning);
  CHECK(verdict_after("yyyuyyyy") == Stuck::kSpinning);
  CHECK(verdict_after("wwcwwwcw") == Stuck::kHogging);
  for (const char* healthy : {"yyy", "yyywyyyy", "yyyzyyyy", "yyysyyyy", "wwwwywww", "wwwswwww"}) {
    CHECK_MESSAGE(verdict_after(healthy) == Stuck::kNo, std::string(healthy));
  }
}

}  // namespace
}  // namespace biopsy
