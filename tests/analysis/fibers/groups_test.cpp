#include "fibers/groups.h"

#include <doctest/doctest.h>

#include <ostream>

namespace biopsy {
namespace {

Frame at(uint32_t line, uint64_t address, Frame::Origin origin = Frame::Origin::kUser) {
  return {.file = "app.cr", .line = line, .address = Address(address), .origin = origin};
}

// Each group as the positions of its fibers, such as "02 1".
std::string group(FiberSnapshot snapshot, const std::vector<Fiber>& fibers) {
  snapshot.fibers = fibers;
  std::string text;
  for (const FiberGroup& each : group_fibers(snapshot)) {
    if (!text.empty()) text += ' ';
    for (const Fiber* fiber : each) text += std::to_string(fiber - snapshot.fibers.data());
  }
  return text;
}

TEST_CASE("copies of one line of source are one row, and unnamed addresses are not") {
  const FiberSnapshot snapshot{
      .stacks = {{{at(7, 0x10)}}, {{at(7, 0x20)}}, {{at(0, 0x30)}}, {{at(0, 0x40)}}}};
  CHECK(group(snapshot, {{.stack = 2}, {.stack = 0}, {.stack = 3}, {.stack = 1}}) == "13 0 2");
}

TEST_CASE("another spawn site or an error makes another row") {
  const FiberSnapshot snapshot{.stacks = {{{at(7, 0x10)}}, {{at(7, 0x10)}, "cut short"}},
                               .spawn_sites = {at(1, 0x50), at(2, 0x60)}};
  CHECK(group(snapshot, {{.spawn_site = 0},
                         {.spawn_site = 1},
                         {},
                         {.spawn_site = 0, .stack = 1},
                         {.spawn_site = 0}}) == "04 1 2 3");
}

TEST_CASE("among rows of one size, busy user code is first and the runtime's own last") {
  const FiberSnapshot snapshot{.stacks = {{{at(1, 0x10, Frame::Origin::kStandardLibrary)}},
                                          {{at(2, 0x20)}},
                                          {{at(3, 0x30)}}}};
  CHECK(group(snapshot, {{.state = Fiber::State::kRunnable, .stack = 0},
                         {.state = Fiber::State::kWaiting, .stack = 1},
                         {.state = Fiber::State::kRunning, .stack = 2}}) == "2 1 0");
}

}  // namespace
}  // namespace biopsy
