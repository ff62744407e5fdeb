#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/queries/source_lines.h"
#include "heap/queries/summary.h"

namespace biopsy {

struct GenerationRow {
  std::optional<uint32_t> generation;  // nothing for the untraced
  Tally tally;
};

// The untraced, then the oldest first.
std::vector<GenerationRow> tally_generations(const HeapGraph& graph);

// One generation's objects, or all objects, traced or not.
struct GenerationChoice {
  std::optional<uint32_t> only;

  bool includes(const HeapGraph& graph, NodeId node) const {
    return !only || graph.generation(node) == *only;
  }
};

struct SiteRow {
  SourceLine site;
  Tally tally;
  uint64_t references = 0;
};

struct AllocationTallies {
  Tally total;
  std::vector<SiteRow> sites;  // most bytes first
  std::vector<TypeRow> types;  // most objects first
};

AllocationTallies tally_allocations(const HeapGraph& graph, GenerationChoice choice);

inline constexpr uint32_t kShownStringBytes = 80;

struct RepeatedString {
  NodeId example = kNoNode;
  Tally tally;
  std::vector<SiteRow> sites;  // most objects first
};

// The `most` contents that the most strings share. Needs the column of hashes.
std::vector<RepeatedString> repeated_strings(const HeapGraph& graph, GenerationChoice choice,
                                             size_t most);

}  // namespace biopsy
