#pragma once

#include "heap/graph/graph_builder.h"

namespace biopsy {

// A heap, one object at a time, for a reader that needs no graph. Objects, types and roots are
// numbered and ordered as a graph of it would have them.
class HeapListing {
 public:
  struct Entry {
    ObjectFacts facts;  // its text may be left out, for text() to give
    size_t text_bytes = 0;
    size_t references = 0;
  };

  struct Note {
    std::string_view name;
    bool is_guess = false;
  };

  virtual ~HeapListing() = default;

  virtual NodeId object_count() const = 0;
  virtual const std::vector<std::string>& type_names() const = 0;
  virtual std::span<const RootSet> root_sets() const = 0;
  virtual Address address(NodeId node) const = 0;

  // Quickest in ascending order.
  virtual Entry open(NodeId node) = 0;

  // These are about the object that was opened last. A text lasts until the next is asked for.
  virtual NodeId target(size_t reference) const = 0;
  virtual Note note(size_t reference) const = 0;
  virtual std::string_view text(size_t from, size_t bytes) = 0;
};

}  // namespace biopsy
