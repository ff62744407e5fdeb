#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "attach/targets/ptrace_target.h"
#include "heap/dump_format/dump_reader.h"
#include "heap/queries/summary.h"
#include "ruby/heap/dump_heap.h"
#include "ruby/heap/listing/list_copy.h"
#include "support/environment.h"
#include "support/process.h"
#include "target/frozen_target.h"

// The lister and the reader of cores, against ObjectSpace.dump_all.
namespace biopsy::test {

struct Row {
  std::string type;
  std::string label;
  uint64_t bytes = 0;
  std::optional<uint32_t> length;
  std::set<Address> targets;

  bool operator==(const Row&) const = default;
  std::string words() const {
    return fmt::format("{} {} of {} bytes with {} references", type, label, bytes, targets.size());
  }
};

inline Row row_of(const HeapGraph& graph, NodeId node) {
  Row row{graph.type_name(node), "", graph.bytes(node), graph.length(node)};
  for (const NodeId target : graph.references(node)) row.targets.insert(graph.address(target));
  // A dump lacks the text of some strings, and in Ruby 2.7 does not mark a singleton class.
  if (graph.kind(node) == ObjectKind::kClass || graph.kind(node) == ObjectKind::kInternal) {
    row.label = graph.text(node);
    if (row.label.starts_with("singleton of ")) row.label.erase(0, row.label.rfind(' ') + 1);
    if (row.label.starts_with("#<")) row.label.clear();
  }
  return row;
}

inline std::map<std::string, std::set<Address>> sure_roots(const HeapGraph& graph) {
  std::map<std::string, std::set<Address>> roots;
  for (const RootSet& set : graph.root_sets()) {
    for (const NodeId node : set.objects) {
      if (!set.conservative && !set.name.starts_with('$'))
        roots[set.name].insert(graph.address(node));
    }
  }
  return roots;
}

inline void compare_in_one_copy(const Process& program) {
  PtraceTarget target(program.pid(), build_path("biopsy"));
  target.set_safeguards({.max_pause = std::chrono::minutes(1)});
  Monitor monitor;
  const std::unique_ptr<Copy> copy = target.make_copy(monitor);
  const FrozenTarget frozen(target, *copy);
  const ruby::Interpreter interpreter(frozen);
  ruby::Vm vm(*copy, interpreter, std::chrono::seconds(20));
  vm.call("rb_gc_disable");
  const auto dump = [&] {
    dump_format::DumpReader reader("the dump", {}, monitor);
    ruby::dump_all(vm, nullptr, false, reader);
    return reader.finish();
  };
  // These have the frames of the dump itself.
  const std::set dumping{Address(vm.call("rb_thread_current")),
                         Address(vm.call("rb_fiber_current"))};
  dump();  // the first one loads code and fills caches
  ruby::HeapView view(frozen, interpreter, "");
  const Heap listed = ruby::list_copy(vm, view, {}, monitor);
  Heap dumped = dump();

  const HeapGraph& expected = dumped.graph();
  const HeapGraph& found = listed.graph();
  CHECK(found.object_count() > 50'000);
  std::map<std::string, int> misfits;
  for (NodeId node = 0; node < found.object_count(); ++node) {
    const NodeId twin = dumped.find(found.address(node));
    Row row = row_of(found, node);
    Row dumped_row = twin == kNoNode ? Row() : row_of(expected, twin);
    if (dumping.contains(found.address(node))) row.targets = dumped_row.targets;
    if (row != dumped_row && ++misfits[row.type] < 3) {
      FAIL_CHECK(to_string(found.address(node)), " is listed as ", row.words(), " but dumped as ",
                 dumped_row.words());
    }
  }
  CHECK(expected.object_count() - found.object_count() < 1000);  // a dump makes some as it goes
  CHECK(sure_roots(found) == sure_roots(expected));
}

// What each object retains. The stack of the thread that dumps is left out: it has had to move on
// for that, so its stale words are not the core's.
struct Retained {
  explicit Retained(const std::string& dump) {
    Monitor monitor;
    const Heap heap = dump_format::read_dump(dump, {}, monitor);
    const HeapGraph& graph = heap.graph();
    std::vector<NodeId> roots;
    for (const RootSet& set : graph.root_sets()) {
      if (set.name != "machine_context")
        roots.insert(roots.end(), set.objects.begin(), set.objects.end());
    }
    const DominatorTree tree(graph, roots, monitor);
    const HeapSummary summary = summarize(graph, tree, 11);
    bytes = static_cast<double>(summary.reachable.bytes);
    holders = summary.top_retainers;
    is_estimated = heap.origin().is_estimated;
  }

  double bytes = 0;
  std::vector<Retainer> holders;
  bool is_estimated = false;
};

// Why the estimate keeps each large holder that Ruby's own dump does not list.
inline std::string paths_to_strangers(const std::string& dump, const Retained& found,
                                      const Retained& expected) {
  std::string paths;
  for (const Retainer& holder : found.holders) {
    if (std::ranges::count(expected.holders, holder.address, &Retainer::address) > 0) continue;
    paths += biopsy({"heap", "path", dump, to_string(holder.address)}).out;
  }
  return paths;
}

inline void compare_with_a_core(const Process& program) {
  const Scratch scratch;
  const Words core{"--core", program.write_core(scratch.path("core"))};
  biopsy_json(Words{"heap", "dump", scratch.path("core.json")} + core);
  biopsy_json(
      {"heap", "dump", scratch.path("live.json"), "-p", program.pid_text(), "--max-pause", "1m"});
  const Retained expected(scratch.path("live.json"));
  const Retained found(scratch.path("core.json"));
  CHECK(!expected.is_estimated);
  CHECK(found.is_estimated);
  fmt::print("a core has {:.4f} of the reachable bytes\n", found.bytes / expected.bytes);
  CHECK_MESSAGE(std::abs(found.bytes / expected.bytes - 1) < 0.01,
                paths_to_strangers(scratch.path("core.json"), found, expected));
  // Sizes are estimates, so one that is all but level with the eleventh may change places with it.
  const auto first_ten = std::span(found.holders).first(10);
  for (const Retainer& holder : expected.holders) {
    if (holder.retained.bytes * 100 < expected.holders.back().retained.bytes * 105) continue;
    CHECK_MESSAGE(std::ranges::count(first_ten, holder.address, &Retainer::address) == 1,
                  holder.type, " ", holder.label, ", which retains ", holder.retained.bytes);
  }
}

}  // namespace biopsy::test
