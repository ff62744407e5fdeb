#include "crystal/heap/fill_graph.h"

#include <unordered_map>

#include "base/worker.h"
#include "crystal/values/strings.h"
#include "heap/graph/hash.h"

namespace biopsy::crystal {
namespace {

class Filler {
 public:
  Filler(const Findings& findings, Describer& describer, GraphBuilder& builder)
      : memory_(findings.memory),
        cells_(findings.cells),
        identities_(findings.identities),
        describer_(describer),
        builder_(builder),
        columns_(builder.columns()) {}

  void describe_block(size_t number) {
    const gc::Block& block = cells_.blocks().all()[number];
    CellId next = cells_.first_of(number);
    for (uint64_t slot = 0, slots = block.slots(); slot < slots; ++slot) {
      if (block.is_free[slot]) continue;
      const CellId cell = next++;
      ObjectFacts object{.address = block.slot(slot), .bytes = block.object_bytes};
      if (cells_[cell].type_id == StringHeader::kTypeId) take_text(cell, object);
      if (!identities_.is_object(cell)) {
        object.text = {};
        object.value_hash = 0;
      }
      describer_.describe(cell, object);
      builder_.describe_object(object);
    }
  }

  void add_stack(const Hold& hold) {
    builder_.add_object(describer_.describe_stack(hold));
    for (const Link link : hold.links) {
      builder_.add_reference(describer_.held_by(hold, link), {.conservative = 1});
    }
  }

 private:
  // Must see every cell that could be a String, in order.
  void take_text(CellId cell, ObjectFacts& object) {
    constexpr uint32_t kLongestHashed = 64 << 20;
    const uint32_t length = cells_.length(cell);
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

  const Memory& memory_;
  const Cells& cells_;
  const Identities& identities_;
  Describer& describer_;
  GraphBuilder& builder_;
  HeapColumns columns_;
  size_t texts_taken_ = 0;
  size_t hashes_taken_ = 0;
  std::string large_text_;
};

void add_notes(const Findings& findings, const Describer& describer, GraphBuilder& builder) {
  std::unordered_map<const char*, uint32_t> ids;  // by where the name is kept
  std::pair<const char*, uint32_t> last;
  size_t edge = 0;
  for (CellId holder = 0; holder < findings.cells.count(); ++holder) {
    for (const Link link : findings.cells.links(holder)) {
      const char* name = describer.field_name(holder, link);
      if (name != nullptr && name != last.first) {
        const auto [entry, is_new] = ids.try_emplace(name);
        if (is_new) entry->second = builder.edge_name(name);
        last = *entry;
      }
      builder.add_note(edge++, {.name = name != nullptr ? last.second : 0,
                                .conservative = findings.identities.is_guess(holder, link)});
    }
  }
}

}  // namespace

void place_cells(const Cells& cells, GraphBuilder& builder) {
  CellId cell = 0;
  for (const gc::Block& block : cells.blocks().all()) {
    for (uint64_t slot = 0, slots = block.slots(); slot < slots; ++slot) {
      if (block.is_free[slot]) continue;
      builder.place_object(block.slot(slot), block.object_bytes);
      for (const Link link : cells.links(cell++)) builder.add_reference(link.target, {});
    }
  }
}

uint64_t fill_graph(const Findings& findings, GraphBuilder& builder, Monitor& monitor) {
  Describer describer(findings);
  Filler filler(findings, describer, builder);
  run_together(
      [&] {
        for (size_t block = 0; block < findings.cells.blocks().all().size(); ++block) {
          if (block % 256 == 0) monitor.check();
          filler.describe_block(block);
        }
      },
      [&] {
        if (builder.columns().edges && builder.columns().edge_notes)
          add_notes(findings, describer, builder);
      });
  for (const Hold& hold : findings.holds) {
    if (hold.stack) filler.add_stack(hold);
  }
  for (const RootSet& set : describer.root_sets()) {
    for (const NodeId node : set.objects) builder.add_root(set.name, node, set.conservative);
  }
  for (const std::string& name : describer.type_names()) builder.add_type(name);
  return describer.unnamed_objects();
}

}  // namespace biopsy::crystal
