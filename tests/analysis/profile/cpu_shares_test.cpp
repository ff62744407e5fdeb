#include "profile/cpu_shares.h"

#include <doctest/doctest.h>

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a thread's samples share its clock evenly, and one without a clock weighs a period") {
  Profile profile({Measure{"samples", "count"}});
  const OwnerId owner = profile.intern_owner({});
  std::vector<StackId> stacks;
  for (const char* name : {"a", "b", "c"})
    stacks.push_back(profile.extend(kEmptyStack, profile.intern({name})));
  Duration used = 1h;
  CpuShares shares(profile, 10ms,
                   [&](int thread) { return thread == 1 ? std::optional(used) : std::nullopt; });

  // Two samples in three are of "a", though nearly all the time passes before those of "b".
  for (int tick = 0; tick < 3000; ++tick) {
    const bool is_b = tick % 3 == 2;
    used += is_b ? 50ms : 5ms;
    shares.add(1, owner, stacks[is_b ? 1 : 0]);
    if (tick % 100 == 0) shares.add(2, owner, stacks[2]);
    shares.settle_some(tick * 10ms);
  }
  shares.settle_all();
  CHECK(profile.values(stacks[0])[0] + profile.values(stacks[1])[0] ==
        doctest::Approx(6000).epsilon(0.001));
  CHECK(profile.values(stacks[0])[0] == doctest::Approx(4000).epsilon(0.03));
  CHECK(profile.values(stacks[2])[0] == 30);
}

}  // namespace
}  // namespace biopsy::test
