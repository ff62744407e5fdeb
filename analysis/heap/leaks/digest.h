#pragma once

#include <string>
#include <vector>

#include "base/duration.h"
#include "heap/dominators/dominator_tree.h"
#include "heap/graph/vocabulary.h"
#include "heap/queries/source_lines.h"

namespace biopsy {

inline constexpr HeapColumns kLeakColumns{.edge_notes = true, .sites = true, .text_bytes = 0};

inline constexpr const char* kFiberStacks =
    "fiber stacks";  // the one root that stands for them all

// The type of a holding that is no object: the classes that are named within one module.
inline constexpr const char* kNamespaceType = "NAMESPACE";

struct SeenFiber {
  Address address;
  std::string name;
  SourceLine spawned_at;  // a heap does not know it
};

// An object, or a root, with all that is counted under it. Each reachable object is counted under
// one referrer, the one that is likeliest to last: a class or a variable before a stack or a cache
// of the runtime's.
struct Holding {
  static constexpr uint32_t kNoOwner = UINT32_MAX;

  uint32_t owner = kNoOwner;  // an earlier holding; a root and a named class have none
  NodeId node = kNoNode;      // none for a root
  Address address;
  ObjectKind kind = ObjectKind::kPlain;
  bool conservative = false;  // the root, or the owner's reference
  uint32_t position = 0;      // among the owner's references
  std::string type;
  std::string label;    // for a root or a class, its name
  std::string via;      // the owner's name for it
  std::string content;  // the type of the entries that weigh most
  uint64_t entries = 0;
  Tally held;

  struct Size {
    Address address;
    uint64_t entries = 0;
    Tally held;
  };
  Size size() const { return {address, entries, held}; }

  bool is_root() const { return node == kNoNode; }
  bool is_collection() const { return kind == ObjectKind::kArray || kind == ObjectKind::kMap; }
};

// What is kept of one snapshot: its largest holdings, whose number is bounded, and its fibers.
struct HeapDigest {
  struct Site {
    uint32_t holding = 0;  // the nearest one above the objects
    uint32_t line = 0;     // in `lines`
    Tally tally;
  };

  std::vector<Holding> holdings;     // until a later digest follows this one
  std::vector<Holding::Size> sizes;  // of those, from then on
  std::vector<uint32_t> earlier;     // the place of each in the digest before, or kNoMatch
  std::vector<Site> sites;
  SourceLines lines;
  std::vector<SeenFiber> fibers;  // the reachable ones
  Tally reachable;
  Duration taken_at{};  // by any clock
};

// Only the last digest of a series needs its sites.
enum class WithSites : bool { kNo, kYes };

HeapDigest digest_heap(const HeapGraph& graph, Monitor& monitor, WithSites sites = WithSites::kYes);

}  // namespace biopsy
