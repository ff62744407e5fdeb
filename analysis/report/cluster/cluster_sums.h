#pragma once

#include <map>
#include <optional>
#include <string>

#include "heap/dominators/dominator_tree.h"
#include "heap/queries/source_lines.h"
#include "report/report.h"

// The objects of several processes, added up by something that means the same in all of them.
namespace biopsy {

// Not by generation, since each process counts its own collections.
class SiteSums : public Report {
 public:
  explicit SiteSums(std::optional<size_t> rows) : rows_(rows) {}

  void add(const SourceLine& site, const Tally& tally) { sums_[site] += tally; }

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  std::map<SourceLine, Tally> sums_;
  std::optional<size_t> rows_;
};

class TypeSums : public Report {
 public:
  explicit TypeSums(std::optional<size_t> rows) : rows_(rows) {}

  void add(const std::string& type, const Tally& tally) { sums_[type] += tally; }

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  std::map<std::string, Tally> sums_;
  std::optional<size_t> rows_;
};

}  // namespace biopsy
