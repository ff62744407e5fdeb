#include "crystal/gc/still_heap.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "attach/targets/ptrace_target.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

namespace gc = crystal::gc;

// The collector rounds sizes up, and by one step more when it is short of blocks.
size_t objects_of(const gc::Blocks& blocks, uint64_t least, uint64_t most) {
  size_t count = 0;
  for (const gc::Block& block : blocks.all()) {
    if (block.kind != gc::kNormal || block.object_bytes < least || block.object_bytes > most) {
      continue;
    }
    count += block.slots() - block.is_free.count();
  }
  return count;
}

void check_slots(const Words& command) {
  Process program(command);
  std::array<uint64_t, 4> said{};
  for (uint64_t& number : said) number = std::stoull(program.read_line());
  program.wait_for("ready");

  Monitor silent;
  PtraceTarget target(program.pid(), build_path("biopsy"));
  const gc::StillHeap heap(target, silent);
  const gc::Blocks& blocks = heap.blocks();
  CHECK(blocks.totals().heap_bytes == said[0]);
  CHECK(blocks.totals().free_bytes == said[1]);
  CHECK(blocks.counters().total_bytes.value_or(0) == said[2]);
  CHECK(blocks.counters().collections.value_or(0) == said[3]);
  CHECK(objects_of(blocks, 336, 352) == 101);
  CHECK(objects_of(blocks, 368, 384) == 1001);
  // The collector itself keeps a few for stale words.
  CHECK(objects_of(blocks, 1300, 1400) >= 1000);
  CHECK(objects_of(blocks, 1300, 1400) <= 1010);
}

TEST_CASE("free and dead slots are no objects, and the totals are the collector's own") {
  // The collector marks in parallel, and so sweeps without its lock, only with several markers.
  check_slots({"env", "GC_MARKERS=1", crystal_program("slots"), "0"});
  check_slots({"env", "GC_MARKERS=2", crystal_program("slots"), "0"});
  check_slots({crystal_program("slots", {"--static"}), "0"});
}

TEST_CASE("10,000 fibers are read at one instant within the default pause, and with no copy") {
  constexpr uint64_t kHeld = 0x5107'5107'5107'5107;
  Process program({crystal_program("slots"), "10000"});
  program.wait_for("ready");
  Monitor silent;
  PtraceTarget target(program.pid(), build_path("biopsy"));
  const gc::StillHeap heap(target, silent);
  CHECK(!heap.is_copy());

  // Stacks of another instant than the heap's would hold objects that were let go, or not yet made.
  size_t holders = 0;
  for (const gc::Area& area : heap.roots()) {
    if (!area.fiber) continue;
    holders += std::ranges::any_of(gc::read_words(heap.memory(), area.extent), [&](Address word) {
      return word && heap.blocks().object_at(word) == word &&
             heap.memory().read<uint64_t>(word) == kHeld;
    });
  }
  CHECK(holders >= 9999);  // one may be between two objects

  const Json answer = biopsy_json({"fibers", "-p", program.pid_text()});
  std::set<std::string> stuck;
  for (const Json& fiber : answer["fibers"].items()) {
    if (fiber["stuck"].is_null()) continue;
    stuck.insert(fiber["name"].text() + " " + fiber["stuck"].text());
  }
  CHECK(stuck == std::set<std::string>{"orphan never-wakes"});

  target.set_safeguards({.max_pause = std::chrono::milliseconds(5)});
  CHECK_THROWS_AS(gc::StillHeap(target, silent), Unsafe);
}

}  // namespace
}  // namespace biopsy::test
