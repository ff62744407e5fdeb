#include <doctest/doctest.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "attach/allocation_hooks/ring_reader.h"
#include "attach/procfs/proc.h"
#include "attach/targets/ptrace_target.h"
#include "support/environment.h"
#include "support/programs/allocating.h"
#include "target/symbols/loaded_image.h"
#include "target/unwind/unwinder.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;

struct Tally : AllocationHooks::Listener {
  void allocated(const AllocationHooks::Sample& sample) override {
    by_size[sample.bytes] += sample.weight;
    if (sample.bytes != 1234) return;
    variance += sample.weight * (sample.weight - 1);
    stacks.insert(*sample.stack);
    doubled += alive.insert(sample.object).second ? 0 : 1;
  }
  void reused(Address object) override { alive.erase(object); }

  std::map<uint64_t, double> by_size;

  // Of what "make" allocates.
  std::set<Backtrace> stacks;
  std::set<Address> alive;
  double variance = 0;  // of its sum of weights
  int doubled = 0;
};

struct Subject {
  explicit Subject(const CrystalBuild& build, const Words& wrapper = {}) : program(build, wrapper) {
    const std::vector<LoadedImage> images = LoadedImage::all_in(target);
    for (const std::string name : {"GC_malloc", "GC_malloc_atomic", "GC_realloc"}) {
      const auto exported = find_export(images, name);
      plan.allocators.push_back({exported ? *exported : *modules.executable()->find_symbol(name),
                                 exported ? *images.front().import_slot(name) : Address(),
                                 static_cast<uint8_t>(name == "GC_realloc")});
    }
  }

  std::unique_ptr<AllocationHooks> hook(bool every) {
    plan.every = every;
    return target.hook_allocations(plan, *unwinder, monitor);
  }

  std::string obey(const std::string& command, AllocationHooks& hooks) {
    auto answer = std::async(std::launch::async, [&] { return program.obey(command); });
    while (answer.wait_for(1ms) != std::future_status::ready) hooks.drain(tally);
    hooks.drain(tally);
    return answer.get();
  }

  std::string hooked_places() const {
    std::string bytes;
    for (const auto& allocator : plan.allocators) {
      bytes += target.read_bytes(allocator.entry, 16);
      if (allocator.import_slot) bytes += target.read_bytes(allocator.import_slot, 8);
    }
    return bytes;
  }

  struct NoWarnings : Monitor {
    void warn(std::string_view message) override { FAIL_CHECK(message); }
  } monitor;
  Allocating program;
  PtraceTarget target{program.pid(), build_path("biopsy")};
  Modules modules{target};
  std::unique_ptr<Unwinder> unwinder = make_unwinder(target, modules);
  AllocationHooks::Plan plan;
  Tally tally;
};

void on_each_build(const std::function<void(Subject&)>& test) {
  for (const CrystalBuild& build : allocating_builds()) {
    INFO(build.name());
    Subject subject(build);
    test(subject);
  }
}

TEST_CASE("every allocation is reported once, with its whole stack, through a ring that wraps") {
  on_each_build([](Subject& subject) {
    const auto hooks = subject.hook(true);
    subject.obey("make 20000", *hooks);
    subject.obey("grow 500", *hooks);
    CHECK(subject.tally.by_size[1234] == 20'000);
    CHECK(subject.tally.by_size[4321] == 500);
    CHECK(subject.tally.by_size[8765] == 500);
    CHECK(subject.tally.doubled == 0);
    CHECK(hooks->lost() + hooks->lapses() == 0);
    for (const Backtrace& stack : subject.tally.stacks) CHECK(stack.error == "");
    if (std::getenv("BIOPSY_ALL_BUILDS") != nullptr) return;  // an optimizer changes the depth
    REQUIRE(subject.tally.stacks.size() == 1);
    const auto in_descend = [&](Address at) {
      return contains(subject.modules.at(at)->frames_at(at).back().function, "descend");
    };
    CHECK(std::ranges::count_if(subject.tally.stacks.begin()->instructions, in_descend) == 301);
  });
}

TEST_CASE("the weights of samples add up to what was allocated") {
  on_each_build([](Subject& subject) {
    const auto hooks = subject.hook(false);
    // Until the agent has learnt these frames its records are huge, and so its samples are few.
    for (int burst = 0; burst < 5; ++burst) subject.obey("make 50000", *hooks);
    subject.tally.by_size.clear();
    subject.tally.variance = 0;

    // A busy machine gets fewer samples of each burst, and so needs more bursts.
    double made = 0;
    for (; made < 1e6 || std::sqrt(subject.tally.variance) > 0.05 * made; made += 50'000) {
      REQUIRE(made < 1e8);
      subject.obey("make 50000", *hooks);
    }
    CHECK(subject.tally.by_size[1234] == doctest::Approx(made).epsilon(0.25));
    CHECK(subject.tally.doubled == 0);
  });
}

TEST_CASE("a sample's address is reported when it is handed out again, so it was not kept alive") {
  on_each_build([](Subject& subject) {
    const auto hooks = subject.hook(true);
    subject.obey("make 100", *hooks);
    hooks->stop_sampling();
    const size_t before = subject.tally.alive.size();
    subject.obey("collect", *hooks);
    subject.obey("drop 20000", *hooks);
    CHECK(subject.tally.alive.size() < before / 2);
    CHECK(subject.tally.by_size[1230] == 0);
  });
}

TEST_CASE("an exception from a finalizer passes through the hook") {
  on_each_build([](Subject& subject) {
    CHECK(subject.obey("raise", *subject.hook(false)) == "from a finalizer");
  });
}

TEST_CASE("a forked child reports nothing") {
  on_each_build([](Subject& subject) {
    CHECK(subject.obey("fork 1000", *subject.hook(true)) == "0");
    CHECK(subject.tally.by_size[1234] == 0);
  });
}

TEST_CASE("hooks that no one attends to let the target go on, and say so") {
  on_each_build([](Subject& subject) {
    const auto hooks = subject.hook(true);
    subject.program.obey("make 200000");
    CHECK(hooks->lapses() == 1);
    hooks->drain(subject.tally);
    subject.obey("grow 10", *hooks);
    CHECK(subject.tally.by_size[4321] == 10);
  });
}

TEST_CASE("the lease of sampling hooks runs out") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Subject subject(*build);
  const auto hooks = subject.hook(false);
  wait_until("the lease runs out", [&] {
    subject.program.obey("drop 100");
    return hooks->lapses() == 1;
  });
  CHECK(hooks->lost() == 0);
}

TEST_CASE("samples stay thinned out until a ring that filled during a slow drain has room again") {
  on_each_build([](Subject& subject) {
    constexpr uint64_t kThinned = 1 << 20;
    const auto shared = std::make_unique<agent::Shared>();
    agent::RingReader reader(*shared, false, {*shared, subject.target, *subject.unwinder, {}}, {});
    shared->interval = kThinned;
    shared->reserved = agent::kRingWords / 2;
    reader.drain(subject.tally);
    CHECK(shared->interval == kThinned);

    for (uint64_t at = 0; at < shared->reserved; at += 2) shared->ring[at] = 2;  // each is a free
    reader.drain(subject.tally);
    CHECK(shared->consumed == shared->reserved);
    CHECK(shared->interval < kThinned);
  });
}

TEST_CASE("a block stays watched however many of its samples wait in the ring") {
  const auto shared = std::make_unique<agent::Shared>();
  for (const int samples : {2, 255, 256, 257, 4096}) {
    const uint64_t block = uint64_t{16} * samples;
    for (int i = 0; i < samples; ++i) shared->count_watcher(block, 1);
    CHECK(shared->watchers_of(block) != 0);
    for (int i = 1; i < samples; ++i) shared->count_watcher(block, -1);
    CHECK(shared->watchers_of(block) != 0);
  }
  shared->count_watcher(32, -1);
  CHECK(shared->watchers_of(32) == 0);
}

TEST_CASE("removing restores the code, and later runs take no more memory or descriptors") {
  on_each_build([](Subject& subject) {
    const std::string original = subject.hooked_places();
    const auto descriptors = [&] {
      return proc::numbered_entries(proc::path(subject.program.pid(), "fd"));
    };
    subject.program.obey("make 1");  // its event loop opens some on first use
    const std::vector<int> open = descriptors();
    std::set<size_t> mappings;
    for (int run = 0; run < 3; ++run) {
      const auto hooks = subject.hook(true);
      CHECK(subject.hooked_places() != original);
      hooks->remove();
      CHECK(subject.hooked_places() == original);
      mappings.insert(subject.target.mappings().size());
    }
    CHECK(mappings.size() == 1);
    CHECK(descriptors() == open);
    CHECK(proc::status(subject.program.pid()).number("RssShmem") == 0U);
  });
}

TEST_CASE("what was allocated can be read after an exit, and a new program is left alone") {
  on_each_build([](Subject& subject) {
    auto hooks = subject.hook(true);
    subject.obey("make 1", *hooks);
    subject.program.obey("grow 7");
    subject.program.send("exec\n");
    subject.program.wait_for("ready");
    hooks->remove();
    CHECK(subject.program.finish("make 100\n").exit_code == 0);
    hooks->drain(subject.tally);
    CHECK(subject.tally.by_size[4321] == 7);
    CHECK(subject.tally.by_size[1234] == 1);
  });
}

TEST_CASE("a second run is refused while the first lasts") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Subject subject(*build);
  const auto hooks = subject.hook(true);
  CHECK_THROWS_WITH(subject.hook(true), doctest::Contains("another biopsy"));
  if (run({"unshare", "--mount-proc", "true"}).exit_code == 0) {
    CHECK_CONTAINS(run({"unshare", "--mount-proc", build_path("biopsy"), "heap", "track", "-d",
                        "10ms", "-p", subject.program.pid_text()})
                       .err,
                   "another biopsy");
  } else {
    skip("no mount namespaces");
  }
  subject.obey("make 5", *hooks);
  CHECK(subject.tally.by_size[1234] == 5);
}

TEST_CASE("the safeguards apply to hooks") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Subject hurried(*build);
  hurried.target.set_safeguards({.max_pause = 10us});
  CHECK_THROWS_WITH(hurried.hook(true), doctest::Contains("would pause it"));

  if (getuid() != 0) return skip("only root can read a seccomp filter");
  Subject strict(*build, {build_path("confine"), "kill"});
  CHECK_THROWS_WITH(strict.hook(true), doctest::Contains("would kill it for memfd_create"));
  CHECK(strict.program.finish("make 100\n").exit_code == 0);

  Subject contained(*build, {build_path("confine"), "container"});
  contained.obey("make 5", *contained.hook(true));
  CHECK(contained.tally.by_size[1234] == 5);
}

TEST_CASE("a guardian that cannot stop every thread lets go at once, and a later run unhooks") {
  const auto build = crystal_build("1.6-default");
  if (!build) return;
  Subject subject(*build);
  subject.program.obey("work 1");
  const std::string original = subject.hooked_places();
  const int pid = subject.program.pid();
  const int other = proc::threads(pid).back();
  REQUIRE(other != pid);
  auto hooks = subject.hook(false);
  std::jthread([&] {  // a tracer lets go when its thread ends
    CHECK(ptrace(PTRACE_SEIZE, other, nullptr, nullptr) == 0);
    const auto start = Clock::now();
    CHECK_THROWS_WITH(hooks->remove(), doctest::Contains("already traced"));
    CHECK(Clock::now() - start < 9s);  // a guardian that waits for itself takes ten seconds
  })
      .join();
  hooks.reset();
  wait_until("no thread is traced", [&] { return proc::status(other).number("TracerPid") == 0U; });
  CHECK(proc::status(pid).number("TracerPid") == 0U);
  subject.hook(false)->remove();
  CHECK(subject.hooked_places() == original);
}

}  // namespace
}  // namespace biopsy::test
