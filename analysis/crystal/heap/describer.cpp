#include "crystal/heap/describer.h"

#include "crystal/values/strings.h"

namespace biopsy::crystal {

Describer::Describer(const Findings& findings)
    : cells_(findings.cells),
      classes_(findings.classes),
      identities_(findings.identities),
      holds_(findings.holds) {
  for (const SampledFiber& fiber : findings.sample.fibers) {
    const CellId cell = cells_.link_to(fiber.address).target;
    if (cell == kNoCell) continue;
    fiber_type_ = cells_[cell].type_id;
    if (fiber.name) fiber_names_[cell] = *fiber.name;
  }
  for (const Hold& hold : holds_) {
    if (hold.kind != Hold::Kind::kVariable) continue;
    for (const Link link : hold.links) variables_.try_emplace(link.target, hold.name);
  }
}

void Describer::describe(CellId cell, ObjectFacts& object) {
  if (!identities_.is_object(cell)) {
    object.type = raw_type(cell);
    return;
  }
  const uint32_t id = cells_[cell].type_id;
  Names& names = names_[id];
  if (names.type == kNoType) {
    names.type = type_named(class_name(id));
    names.is_named = id == fiber_type_ || classes_.has_name(id);
  }
  object.type = names.type;
  if (!names.is_named && identities_.is_reachable(cell)) ++unnamed_objects_;
  if (id == StringHeader::kTypeId) {
    object.kind = ObjectKind::kString;
    object.length = cells_.length(cell);
  } else if (id == fiber_type_) {
    if (const auto name = fiber_names_.find(cell); name != fiber_names_.end()) {
      object.text = name->second;
    }
  } else if (classes_[id].shape != Shape::kOther && classes_[id].size_offset() != 0) {
    object.kind = classes_[id].shape == Shape::kHash ? ObjectKind::kMap : ObjectKind::kArray;
    object.length = cells_.length(cell);
  }
}

ObjectFacts Describer::describe_stack(const Hold& hold) {
  const bool is_fiber = hold.kind == Hold::Kind::kFiberStack;
  return {.address = hold.stack,
          .type = type_named(is_fiber ? "fiber stack" : "thread stack"),
          .kind = ObjectKind::kInternal,
          .text = is_fiber ? hold.name : std::string_view()};
}

const char* Describer::field_name(CellId holder, Link link) const {
  if (!identities_.is_object(holder)) return nullptr;
  const Class& type = classes_[cells_[holder].type_id];
  const TypeFacts::Field* field = type.field_at(link.offset());
  return field != nullptr ? field->name.c_str() : type.storage_at(link.offset());
}

// Stacks are full of stale pointers into buffers. Each would take the items out of what the
// buffer's owner retains, so it counts as pointing at the owner, which is alive anyway.
CellId Describer::held_by(const Hold& hold, Link link) const {
  const CellId cell = link.target;
  if (!hold.is_conservative() || identities_.is_object(cell)) return cell;
  const CellId owner = identities_.owner(cell);
  return owner != kNoCell && identities_.is_object(owner) && !identities_.is_closure(cell) &&
                 identities_.is_reachable(owner) == identities_.is_reachable(cell)
             ? owner
             : cell;
}

std::vector<RootSet> Describer::root_sets() const {
  std::vector<RootSet> sets;
  std::unordered_map<std::string_view, size_t> places;  // fibers can share a name
  NodeId next_stack = cells_.count();
  for (const Hold& hold : holds_) {
    const auto [place, is_new] = places.try_emplace(hold.name, sets.size());
    if (is_new) sets.push_back({hold.name, hold.is_conservative()});
    std::vector<NodeId>& objects = sets[place->second].objects;
    if (hold.stack) {
      objects.push_back(next_stack++);
    } else {
      for (const Link link : hold.links) objects.push_back(held_by(hold, link));
    }
  }
  return sets;
}

std::string Describer::class_name(uint32_t id) const {
  return id == fiber_type_ ? "Fiber" : classes_.name(id);
}

TypeId Describer::raw_type(CellId cell) {
  constexpr int kLongestChain = 8;
  if (identities_.is_closure(cell)) return type_named("closure");
  for (int step = 0; step < kLongestChain && cell != kNoCell; ++step) {
    if (identities_.is_object(cell)) {
      const uint32_t id = cells_[cell].type_id;
      TypeId& buffer = names_[id].buffer;
      if (buffer == kNoType) buffer = type_named(class_name(id) + " buffer");
      return buffer;
    }
    if (identities_.is_closure(cell)) return type_named("closure buffer");
    const CellId owner = identities_.owner(cell);
    if (owner == kNoCell && variables_.contains(cell)) {
      return type_named(std::string(variables_[cell]) + " buffer");
    }
    cell = owner;
  }
  return type_named("unknown");
}

TypeId Describer::type_named(std::string_view name) {
  const auto found = types_.find(name);
  if (found != types_.end()) return found->second;
  type_names_.emplace_back(name);
  return types_.emplace(name, type_names_.size() - 1).first->second;
}

}  // namespace biopsy::crystal
