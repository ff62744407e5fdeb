#include "crystal/fibers/never_wakes.h"

#include <algorithm>
#include <unordered_set>

#include "crystal/fibers/snapshot_builder.h"
#include "crystal/fibers/wakers.h"
#include "crystal/gc/still_heap.h"
#include "crystal/gc/walk.h"
#include "fibers/verdicts/never_wakes.h"
#include "heap/graph/address_index.h"

namespace biopsy::crystal {
namespace {

// What an object is, as far as that decides which of its words count. These are the graph's types.
enum class Role : uint8_t { kData, kFiber, kDeadFiber, kStack, kMalloc, kGlobals };

Role role_of_type(const std::string& name) {
  using Kind = gc::Area::Kind;
  if (name == "Fiber") return Role::kFiber;
  if (name == "dead Fiber") return Role::kDeadFiber;
  if (name == name_of(Kind::kFiberStack) || name == name_of(Kind::kThreadStack))
    return Role::kStack;
  if (name == name_of(Kind::kMalloc)) return Role::kMalloc;
  return name == name_of(Kind::kGlobals) ? Role::kGlobals : Role::kData;
}

// Off the list, and with a stack that was used: one that is being made is off the list too.
bool is_dead_fiber(std::span<const Address> words, const FiberLayout& layout,
                   uint64_t fiber_bytes) {
  constexpr uint64_t kUnusedStackBytes = 80;
  if (words.size_bytes() != fiber_bytes || layout.proc >= fiber_bytes ||
      static_cast<uint32_t>(words[0].value()) != layout.type_id) {
    return false;
  }
  const auto field = [&](uint32_t offset) { return words[offset / gc::kWordBytes]; };
  return field(layout.stack_limit) && field(layout.stack_limit) < field(layout.stack_top) &&
         field(layout.stack_top) + kUnusedStackBytes < field(layout.stack_bottom);
}

HeapGraph read_graph(const gc::StillHeap& heap, Monitor& monitor) {
  const gc::Blocks& blocks = heap.blocks();
  const FiberSample& sample = heap.sample();
  std::unordered_set<Address> listed;
  for (const SampledFiber& fiber : sample.fibers) listed.insert(fiber.address);
  std::vector<gc::Area> areas = heap.roots();
  const std::vector<gc::Area> arenas =
      gc::find_malloc_arenas(heap.memory(), heap.modules().mappings(), blocks.tables());
  areas.insert(areas.end(), arenas.begin(), arenas.end());

  GraphBuilder builder({.labels = false});
  const TypeId data = builder.add_type("data");
  const TypeId fiber = builder.add_type("Fiber");
  const TypeId dead_fiber = builder.add_type("dead Fiber");
  const uint64_t fiber_bytes = blocks.bytes_of(sample.fibers.at(0).address);
  const auto describe = [&](ObjectFacts& object, std::span<const Address> words) {
    object.type = data;
    if (object.bytes != fiber_bytes) return;
    if (is_dead_fiber(words, heap.layout().fiber, fiber_bytes)) object.type = dead_fiber;
    if (listed.contains(object.address)) object.type = fiber;
  };
  gc::walk_heap(heap.memory(), blocks, areas, describe, builder, monitor);
  return std::move(builder).finish(monitor);
}

// Tells the program's references from the runtime's bookkeeping and its leftovers.
class Holders {
 public:
  Holders(const HeapGraph& graph, const AddressIndex& index, const Memory& memory,
          const Layout& layout)
      : graph_(graph) {
    for (const std::string& name : graph.type_names()) roles_.push_back(role_of_type(name));
    scheduling_.insert(index.find(layout.fibers));
    for (const NodeId thread : thread_objects(index, memory, layout)) add_scheduling(thread);
  }

  // A fiber on a channel or a lock cannot be woken by resuming it, so little is lost by ignoring
  // who only happens to have its address: each switch leaves that on a stack.
  bool is_void(NodeId from, NodeId to) const {
    if (role(from) == Role::kDeadFiber) return true;
    if (role(to) != Role::kFiber) return false;
    return (role(from) != Role::kData && role(from) != Role::kGlobals) ||
           scheduling_.contains(from);
  }

 private:
  Role role(NodeId node) const { return roles_[graph_.type(node)]; }

  static std::unordered_set<NodeId> thread_objects(const AddressIndex& index, const Memory& memory,
                                                   const Layout& layout) {
    std::unordered_set<NodeId> threads;
    if (!layout.threads) return threads;
    Address thread = memory.read<LinkedList>(layout.threads->list).head;
    while (threads.insert(index.find(thread)).second && thread && layout.threads->next != 0) {
      thread = memory.read<Address>(thread + layout.threads->next);
    }
    return threads;
  }

  // A thread, its scheduler, and that one's queues, whose slots are not cleared after use.
  void add_scheduling(NodeId node, int depth = 2) {
    if (node == kNoNode || role(node) != Role::kData) return;
    scheduling_.insert(node);
    if (depth == 0) return;
    for (const NodeId part : graph_.references(node)) add_scheduling(part, depth - 1);
  }

  const HeapGraph& graph_;
  std::vector<Role> roles_;  // by type
  std::unordered_set<NodeId> scheduling_;
};

void judge(const gc::StillHeap& heap, FiberSnapshot& snapshot, Monitor& monitor) {
  const Layout& layout = heap.layout();
  const HeapGraph graph = read_graph(heap, monitor);
  const AddressIndex index(graph.addresses());

  std::vector<NodeId> live = graph.roots();
  // A global is known to hold the list, so this proves that the program's globals were read.
  const auto holds_list = [&](NodeId root) {
    const std::span<const NodeId> held = graph.references(root);
    return role_of_type(graph.type_name(root)) == Role::kGlobals &&
           std::count(held.begin(), held.end(), index.find(layout.fibers)) > 0;
  };
  if (std::none_of(live.begin(), live.end(), holds_list)) {
    throw Error("the program's globals were not found.");
  }
  std::vector<Fiber> suspects;
  const FiberSnapshot then =
      build_snapshot(heap.memory(), heap.modules(), layout, heap.sample(), monitor);
  for (const Fiber& fiber : then.fibers) {
    if (needs_waker(fiber)) {
      suspects.push_back(fiber);
    } else {
      live.push_back(index.find(fiber.id));
    }
  }
  const Holders holders(graph, index, heap.memory(), layout);
  const auto is_void = [&](NodeId from, NodeId to) { return holders.is_void(from, to); };
  mark_suspects(graph, index, live, suspects, is_void, snapshot, monitor);
}

}  // namespace

void mark_never_waking(Target& target, const Modules& modules, const Layout& layout,
                       const FiberSample& sample, FiberSnapshot& snapshot, Monitor& monitor) {
  if (std::ranges::none_of(snapshot.fibers, needs_waker)) return;
  check_reachability(snapshot, monitor, [&](Duration& pause) {
    if (finds_every_waker(target, modules, layout, sample, snapshot, monitor)) return;
    const gc::StillHeap heap(target, monitor);
    pause = heap.pause();
    judge(heap, snapshot, monitor);
  });
}

}  // namespace biopsy::crystal
