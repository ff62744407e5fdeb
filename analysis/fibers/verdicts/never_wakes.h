#pragma once

#include <functional>
#include <vector>

#include "base/error.h"
#include "base/monitor.h"
#include "fibers/snapshot.h"
#include "heap/graph/graph.h"

namespace biopsy {

// Whether only another fiber can end this one's wait, through objects that are known.
bool may_never_wake(const Fiber& fiber);

// Whether two looks at a fiber found it in one and the same such wait.
bool waits_alike(const Fiber& before, const Fiber& after);

// A fiber that sleeps until something live reaches it, or any of `objects`.
struct Sleeper {
  NodeId fiber = kNoNode;
  std::vector<NodeId> objects;
};

// True for a reference that gives its holder no power, such as a link of the runtime's own lists.
using IsVoid = std::function<bool(NodeId from, NodeId to)>;

// For each sleeper, whether it never wakes. `live` are the globals and the fibers that can run.
// What they reach is live, and so is a sleeper with a live object, and then what that one reaches.
// A sleeper with no objects, or with kNoNode for one, is given the benefit of the doubt.
std::vector<bool> never_waking(const HeapGraph& graph, const std::vector<NodeId>& live,
                               const std::vector<Sleeper>& sleepers, const IsVoid& is_void,
                               Monitor& monitor);

class AddressIndex;

// Sets kNeverWakes in `snapshot`. `suspects` are the fibers that could never wake at the instant of
// the graph, and only one that was in the same wait in `snapshot` can get the verdict.
void mark_suspects(const HeapGraph& graph, const AddressIndex& index,
                   const std::vector<NodeId>& live, const std::vector<Fiber>& suspects,
                   const IsVoid& is_void, FiberSnapshot& snapshot, Monitor& monitor);

// Runs a runtime's `check`, which gives its pause. Records what it cost or, if it could not be
// made, the reason and the way out.
void check_reachability(FiberSnapshot& snapshot, Monitor& monitor,
                        const std::function<void(Duration& pause)>& check);

}  // namespace biopsy
