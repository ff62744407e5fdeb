#pragma once

#include <memory>
#include <span>

#include "base/io/json_writer.h"
#include "heap/heap.h"
#include "report/render/document.h"

namespace biopsy {

// A reference's name, marked if it is conservative: "@items", "@data (guess)", "(guess)".
std::string describe_reference(std::string name, bool is_guess);

// A reference as the user reads it.
struct Via {
  std::string name;
  bool is_guess = false;
};

// Describes single objects of a heap, the same way in every report.
class HeapObjects {
 public:
  HeapObjects(std::shared_ptr<Heap> heap, Monitor& monitor)
      : heap_(std::move(heap)), tree_(&heap_->dominators(monitor)) {}

  const HeapGraph& graph() const { return heap_->graph(); }
  const DominatorTree& tree() const { return *tree_; }
  const HeapOrigin& origin() const { return heap_->origin(); }
  uint64_t skipped_lines() const { return heap_->skipped_lines(); }

  // "app/cart.rb:12 in add", or nothing.
  std::string site_of(NodeId node) const;

  // At most `count` of them, those that retain the most first.
  std::vector<NodeId> largest(std::span<const NodeId> objects, size_t count) const;

  Via via(NodeId holder, NodeId held) const;

  // A row for each object. `references` has one for each, or is empty.
  Table table(std::span<const NodeId> objects, std::span<const Via> references = {}) const;

  void write_fields(JsonWriter& json, NodeId node) const;
  static void write_fields(JsonWriter& json, const Via& reference);
  static void write_fields(JsonWriter& json, const RootSet& root);

 private:
  std::shared_ptr<Heap> heap_;
  const DominatorTree* tree_;
};

}  // namespace biopsy
