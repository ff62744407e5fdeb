#pragma once

#include <span>
#include <string>
#include <vector>

#include "heap/diff/movement.h"
#include "heap/dominators/dominator_tree.h"
#include "heap/queries/source_lines.h"

namespace biopsy {

struct DiffGroup {
  std::string type;
  SourceLine site;
  std::string holder;  // only where there is no site
  Tally tally;
  Tally unreachable;    // the part of `tally` that is garbage in the last dump
  bool is_net = false;  // some of its objects only stand for net growth
};

enum class DiffMethod : uint8_t { kIdentity, kMixed, kNet, kSlots };

// Why an answer is less than exact.
enum class DiffCaveat : uint8_t {
  kDifferentProcesses,
  kWrongOrder,
  kContradictoryTraces,
  kShrank,
  kUntraced,
  kPartlyTraced,
  kMovedOrReplaced,
  kPartialDump,
  kNoRoots,
  kReusedSlots,
};

struct HeapDiff {
  std::vector<DiffGroup> groups;  // most bytes first
  Tally total;
  Tally unreachable;
  bool knows_garbage = true;
  DiffMethod method = DiffMethod::kIdentity;
  std::vector<DiffCaveat> caveats;  // gravest first
  std::vector<bool> counted;        // by NodeId of the second dump: the objects in `groups`
};

inline constexpr HeapColumns kDiffColumns{.edge_notes = true, .sites = true, .text_bytes = 0};

// What the second of two or three dumps has that the first lacks, and that the third still has.
HeapDiff diff_heaps(std::span<const HeapGraph* const> graphs, Monitor& monitor,
                    Movement movement = Movement::kMayMove);

}  // namespace biopsy
