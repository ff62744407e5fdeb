#pragma once

#include <span>
#include <unordered_map>

#include "heap/dump_format/record.h"
#include "heap/graph/graph_builder.h"
#include "heap/graph/hash.h"

namespace biopsy::dump_format {

// Turns what a dump says of references into a builder's notes.
class EdgeNumbers {
 public:
  explicit EdgeNumbers(GraphBuilder& builder) : builder_(builder) {}

  // They may end before the references do, and last until the next call.
  std::span<const EdgeNote> notes_of(const Record& record, const RecordBatch& batch) {
    notes_.clear();
    const size_t end = std::min<size_t>(builder_.columns().edge_notes ? batch.notes.size() : 0,
                                        size_t{record.first_reference} + record.reference_count);
    for (size_t i = record.first_reference; i < end; ++i) {
      const auto [name, is_guess] = batch.notes[i];
      notes_.push_back({.name = number_of(name), .conservative = is_guess ? 1U : 0U});
    }
    return notes_;
  }

 private:
  uint32_t number_of(std::string_view name) {
    if (name.empty()) return 0;
    const auto [entry, is_new] = numbers_.try_emplace(hash_bytes(name));
    if (is_new) entry->second = builder_.edge_name(name);
    return entry->second;
  }

  GraphBuilder& builder_;
  std::unordered_map<uint64_t, uint32_t> numbers_;  // by the hash of a name
  std::vector<EdgeNote> notes_;
};

inline void add_references(GraphBuilder& builder, std::span<const Address> targets,
                           std::span<const EdgeNote> notes) {
  for (size_t i = 0; i < notes.size(); ++i) builder.add_reference(targets[i], notes[i]);
  builder.add_references(targets.subspan(notes.size()));
}

}  // namespace biopsy::dump_format
