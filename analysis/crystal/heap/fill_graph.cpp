#include "crystal/heap/fill_graph.h"

#include <map>
#include <unordered_map>

#include "crystal/strings.h"
#include "heap/hash.h"

namespace biopsy::crystal {
namespace {

constexpr TypeId kNoType = UINT32_MAX;

class Filler {
 public:
  Filler(const Memory& memory, const Findings& findings, GraphBuilder& builder)
      : memory_(memory),
        cells_(findings.cells),
        classes_(findings.classes),
        identities_(findings.identities),
        builder_(builder),
        columns_(builder.columns()) {
    for (const SampledFiber& fiber : findings.sample.fibers) {
      const CellId cell = cells_.link_to(fiber.address).target;
      if (cell == kNoCell) continue;
      fiber_type_ = cells_[cell].type_id;
      if (fiber.name) fiber_names_[cell] = *fiber.name;
    }
    for (const Hold& hold : findings.holds) {
      if (hold.kind != Hold::Kind::kVariable) continue;
      for (const Link link : hold.links) variables_.try_emplace(link.target, hold.name);
    }
  }

  uint64_t unnamed_objects() const { return unnamed_objects_; }

  void add_block(size_t number) {
    const gc::Block& block = cells_.blocks().all()[number];
    CellId next = cells_.first_of(number);
    for (uint64_t slot = 0, slots = block.slots(); slot < slots; ++slot) {
      if (block.is_free[slot]) continue;
      const CellId cell = next++;
      ObjectFacts object{.address = block.slot(slot), .bytes = block.object_bytes};
      if (cells_[cell].type_id == StringHeader::kTypeId) take_text(cell, object);
      if (identities_.is_object(cell)) {
        describe_object(cell, object);
      } else {
        object.type = raw_type(cell);
        object.text = {};
        object.value_hash = 0;
      }
      builder_.add_object(object);
      if (columns_.edges) add_references(cell);
    }
  }

  void add_hold(const Hold& hold) {
    if (!hold.stack) {
      for (const Link link : hold.links) {
        const CellId held = hold.is_conservative() ? whole_of(link.target) : link.target;
        builder_.add_root(hold.name, held, hold.is_conservative());
      }
      return;
    }
    const bool is_fiber = hold.kind == Hold::Kind::kFiberStack;
    const NodeId stack =
        builder_.add_object({.address = hold.stack,
                             .type = type_named(is_fiber ? "fiber stack" : "thread stack"),
                             .kind = ObjectKind::kInternal,
                             .text = is_fiber ? hold.name : std::string_view()});
    for (const Link link : hold.links) {
      builder_.add_reference(whole_of(link.target), {.conservative = 1});
    }
    builder_.add_root(hold.name, stack, true);
  }

 private:
  // The graph's ids for what belongs to one class.
  struct Names {
    TypeId type = kNoType;
    TypeId buffer = kNoType;
    bool is_named = false;
  };

  // Must see every cell that could be a String, in order.
  void take_text(CellId cell, ObjectFacts& object) {
    constexpr uint32_t kLongestHashed = 64 << 20;
    const uint32_t length = cells_[cell].length;
    const uint32_t kept = kept_text_bytes(length, columns_);
    if (object.bytes <= gc::kLargestSmallObject) {
      object.text = {cells_.texts.begin() + texts_taken_, kept};
      texts_taken_ += kept;
      if (columns_.hashes) object.value_hash = cells_.hashes[hashes_taken_++];
      return;
    }
    const bool is_hashed = columns_.hashes && length <= kLongestHashed;
    large_text_ =
        memory_.read_bytes(object.address + sizeof(StringHeader), is_hashed ? length : kept);
    object.text = large_text_;
    if (is_hashed) object.value_hash = hash_bytes(large_text_);
  }

  void describe_object(CellId cell, ObjectFacts& object) {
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
      object.length = cells_[cell].length;
    } else if (id == fiber_type_) {
      if (const auto name = fiber_names_.find(cell); name != fiber_names_.end()) {
        object.text = name->second;
      }
    } else if (classes_[id].shape != Shape::kOther && classes_[id].size_offset() != 0) {
      object.kind = classes_[id].shape == Shape::kHash ? ObjectKind::kMap : ObjectKind::kArray;
      object.length = cells_[cell].length;
    }
  }

  std::string class_name(uint32_t id) const {
    return id == fiber_type_ ? "Fiber" : classes_.name(id);
  }

  TypeId raw_type(CellId cell) {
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

  TypeId type_named(std::string_view name) {
    const auto found = types_.find(name);
    if (found != types_.end()) return found->second;
    return types_.emplace(name, builder_.add_type(std::string(name))).first->second;
  }

  // Stacks are full of stale pointers into buffers. Each would take the items out of what the
  // buffer's owner retains, so it counts as pointing at the owner, which is alive anyway.
  CellId whole_of(CellId cell) const {
    const CellId owner = identities_.is_object(cell) ? kNoCell : identities_.owner(cell);
    return owner != kNoCell && identities_.is_object(owner) && !identities_.is_closure(cell) &&
                   identities_.is_reachable(owner) == identities_.is_reachable(cell)
               ? owner
               : cell;
  }

  void add_references(CellId holder) {
    for (const Link link : cells_.links(holder)) {
      EdgeNote note;
      if (columns_.edge_notes) {
        note = {.name = field_name(holder, link),
                .conservative = identities_.is_guess(holder, link)};
      }
      builder_.add_reference(link.target, note);
    }
  }

  uint32_t field_name(CellId holder, Link link) {
    if (!identities_.is_object(holder)) return 0;
    const Class& type = classes_[cells_[holder].type_id];
    const TypeFacts::Field* field = type.field_at(link.offset());
    const char* name = field != nullptr ? field->name.c_str() : type.storage_at(link.offset());
    if (name == nullptr) return 0;
    const auto [entry, is_new] = edge_names_.try_emplace(name);
    if (is_new) entry->second = builder_.edge_name(name);
    return entry->second;
  }

  const Memory& memory_;
  const Cells& cells_;
  const Classes& classes_;
  const Identities& identities_;
  GraphBuilder& builder_;
  HeapColumns columns_;
  std::vector<Names> names_{classes_.count()};  // by type id
  std::map<std::string, TypeId, std::less<>> types_;
  std::unordered_map<const char*, uint32_t> edge_names_;  // by where the name is kept
  uint32_t fiber_type_ = 0;
  std::unordered_map<CellId, std::string_view> fiber_names_;
  std::unordered_map<CellId, std::string_view> variables_;
  size_t texts_taken_ = 0;
  size_t hashes_taken_ = 0;
  std::string large_text_;
  uint64_t unnamed_objects_ = 0;
};

}  // namespace

uint64_t fill_graph(const Memory& memory, const Findings& findings, GraphBuilder& builder,
                    Monitor& monitor) {
  Filler filler(memory, findings, builder);
  for (size_t block = 0; block < findings.cells.blocks().all().size(); ++block) {
    if (block % 256 == 0) monitor.check();
    filler.add_block(block);
  }
  for (const Hold& hold : findings.holds) filler.add_hold(hold);
  return filler.unnamed_objects();
}

}  // namespace biopsy::crystal
