#pragma once

#include <map>
#include <string>
#include <vector>

#include "heap/graph/graph.h"

namespace biopsy {

struct SourceLine {
  std::string file;  // empty where it is unknown
  uint32_t line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

// Numbers the lines that allocate, whatever the method, alike for any number of graphs. The unknown
// line is 0.
class SourceLines {
 public:
  SourceLines() { number(SourceLine()); }

  // Indexed by the graph's SiteId.
  std::vector<uint32_t> number(const HeapGraph& graph) {
    std::vector<uint32_t> numbers;
    for (const AllocationSite& site : graph.sites()) {
      numbers.push_back(site.file.empty() ? 0 : number(SourceLine{site.file, site.line}));
    }
    return numbers;
  }

  size_t size() const { return lines_.size(); }
  const SourceLine& operator[](uint32_t number) const { return lines_[number]; }

 private:
  uint32_t number(const SourceLine& line) {
    const auto [entry, is_new] = numbers_.try_emplace(line, lines_.size());
    if (is_new) lines_.push_back(line);
    return entry->second;
  }

  std::map<SourceLine, uint32_t> numbers_;
  std::vector<SourceLine> lines_;
};

}  // namespace biopsy
