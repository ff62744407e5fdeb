#pragma once

#include <map>
#include <unordered_map>

#include "crystal/heap/identities.h"
#include "heap/graph/graph_builder.h"

namespace biopsy::crystal {

// All that was learnt of one heap.
struct Findings {
  const Memory& memory;
  const Cells& cells;
  const Classes& classes;
  const Identities& identities;
  const std::vector<Hold>& holds;
  const FiberSample& sample;
};

// Puts findings in the terms of the neutral model. Raw memory is named after its owner:
// "Array(String) buffer". Each stack is an internal object of no size, so that it has a retained
// size; those are numbered after the cells.
class Describer {
 public:
  // What `findings` refers to must outlive this.
  explicit Describer(const Findings& findings);

  // Sets the type, the kind, the length and any text but a String's.
  void describe(CellId cell, ObjectFacts& object);
  ObjectFacts describe_stack(const Hold& hold);

  // Null if the field has no name.
  const char* field_name(CellId holder, Link link) const;

  // What a link of `hold` counts as pointing at.
  CellId held_by(const Hold& hold, Link link) const;

  std::vector<RootSet> root_sets() const;

  // Of what has been described so far: the types, by TypeId, and how many reachable objects are of
  // a class with no name.
  const std::vector<std::string>& type_names() const { return type_names_; }
  uint64_t unnamed_objects() const { return unnamed_objects_; }

 private:
  static constexpr TypeId kNoType = UINT32_MAX;

  // The model's ids for what belongs to one class.
  struct Names {
    TypeId type = kNoType;
    TypeId buffer = kNoType;
    bool is_named = false;
  };

  std::string class_name(uint32_t id) const;
  TypeId raw_type(CellId cell);
  TypeId type_named(std::string_view name);

  const Cells& cells_;
  const Classes& classes_;
  const Identities& identities_;
  const std::vector<Hold>& holds_;
  std::vector<Names> names_{classes_.count()};  // by type id
  std::map<std::string, TypeId, std::less<>> types_;
  std::vector<std::string> type_names_;
  uint32_t fiber_type_ = 0;
  std::unordered_map<CellId, std::string_view> fiber_names_;
  std::unordered_map<CellId, std::string_view> variables_;
  uint64_t unnamed_objects_ = 0;
};

}  // namespace biopsy::crystal
