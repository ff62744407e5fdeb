#include <doctest/doctest.h>

#include <algorithm>

#include "attach/targets/ptrace_target.h"
#include "attach/targets/stub.h"
#include "support/environment.h"
#include "support/programs/ruby_holder.h"
#include "target/copy.h"

namespace biopsy::test {
namespace {

// `heap track` takes its hooks out while its copy lives.
TEST_CASE("the reaper of a copy, which has no stack of its own, is never made to call the stub") {
  const RubyHolder holder("io");
  PtraceTarget target(holder.pid(), build_path("biopsy"));
  target.set_safeguards({.max_pause = std::chrono::seconds(10)});
  const auto all_threads = [&] {
    std::vector<Thread> all;
    target.while_stopped([&](const std::vector<Thread>& stopped) { all = stopped; });
    return all;
  };
  const std::vector<Thread> before = all_threads();
  Monitor silent;
  const std::unique_ptr<Copy> copy = target.make_copy(silent);

  // They are listed as they stop, so it may come first of those that are blocked.
  std::vector<Thread> threads = all_threads();
  REQUIRE(threads.size() == before.size() + 1);
  std::ranges::stable_partition(threads, [&](const Thread& thread) {
    return std::ranges::count(before, thread.id, &Thread::id) == 0;
  });
  for (const Address stub : {find_room_for_stub(target), Address()}) {
    CHECK(choose_stub_caller(threads, stub, Intrusion::kHooks).id != threads.front().id);
  }
}

}  // namespace
}  // namespace biopsy::test
