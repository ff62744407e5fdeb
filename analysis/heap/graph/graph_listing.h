#pragma once

#include "heap/graph/listing.h"

namespace biopsy {

// Lists a graph, which must outlive this. Roots that were only inferred are left out.
class GraphListing : public HeapListing {
 public:
  explicit GraphListing(const HeapGraph& graph) : graph_(graph) {}

  NodeId object_count() const override { return graph_.object_count(); }
  const std::vector<std::string>& type_names() const override { return graph_.type_names(); }
  std::span<const RootSet> root_sets() const override {
    return graph_.roots_are_inferred() ? std::span<const RootSet>() : graph_.root_sets();
  }
  Address address(NodeId node) const override { return graph_.address(node); }

  Entry open(NodeId node) override {
    node_ = node;
    return {.facts = {.address = graph_.address(node),
                      .bytes = graph_.bytes(node),
                      .type = graph_.type(node),
                      .kind = graph_.kind(node),
                      .length = graph_.length(node).value_or(kNoLength),
                      .value_hash = graph_.value_hash(node)},
            .text_bytes = graph_.text(node).size(),
            .references = graph_.references(node).size()};
  }

  NodeId target(size_t reference) const override { return graph_.references(node_)[reference]; }
  Note note(size_t reference) const override {
    const EdgeNote edge = graph_.edge_note(node_, reference);
    return {graph_.edge_name(edge), edge.conservative != 0};
  }
  std::string_view text(size_t from, size_t bytes) override {
    return graph_.text(node_).substr(from, bytes);
  }

 private:
  const HeapGraph& graph_;
  NodeId node_ = 0;
};

}  // namespace biopsy
