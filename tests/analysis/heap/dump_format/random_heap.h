#pragma once

#include <random>

#include "heap/graph/graph_builder.h"
#include "heap/graph/hash.h"
#include "heap/heap.h"

namespace biopsy::test {

// Pieces that JSON escapes, cannot spell, or that look like the keys of a record.
inline std::string random_text(std::mt19937& dice) {
  constexpr std::string_view kPieces[] = {
      "a",   "Hash(K, V)",        "\"",     "\\", "\n", "é", "\xff", {"\0", 1}, "\u202e", "\\u00ff",
      "\"}", R"(", "memsize":1)", "\u0085", "😀",  "<"};
  std::string text;
  for (size_t count = dice() % 4; count > 0; --count) text += kPieces[dice() % std::size(kPieces)];
  return text;
}

// Of every kind of object, reference and root, with cycles and garbage.
inline Heap random_heap(unsigned seed, NodeId most_objects, TypeId types) {
  std::mt19937 dice(seed);
  const NodeId count = 1 + dice() % most_objects;
  const auto address = [](NodeId node) { return Address(0x7f0000001000 + uint64_t{node} * 16); };
  GraphBuilder builder(HeapColumns::all());
  for (TypeId type = 0; type < types; ++type) builder.add_type("T\"é" + std::to_string(type));
  for (NodeId node = 0; node < count; ++node) {
    const std::string text = random_text(dice);
    ObjectFacts object{.address = address(node), .text = text};
    object.bytes = dice() % 8 * 16;
    object.type = dice() % types;
    object.kind = static_cast<ObjectKind>(dice() % 6);
    if (dice() % 2 == 0) object.length = dice() % 100;
    if (object.kind == ObjectKind::kString) {
      const bool is_whole = dice() % 4 != 0;
      object.length = text.size() + (is_whole ? 0 : 300);
      object.value_hash = hash_bytes(is_whole ? text : text + "and the rest");
    }
    builder.add_object(object);
    for (size_t edges = dice() % (3 + seed % 3); edges > 0; --edges) {
      const uint32_t name =
          dice() % 2 == 0 ? 0 : builder.edge_name("@\\" + std::to_string(dice() % 5));
      builder.add_reference(address(dice() % count), {name, dice() % 3 == 0 ? 1U : 0U});
    }
  }
  for (NodeId root = 0; root <= count / 10; ++root) {
    builder.add_root("fiber \"" + std::to_string(root % 3) + "\"", address(dice() % count),
                     root % 3 == 1);
  }
  Monitor silent;
  return Heap(std::move(builder).finish(silent), 0,
              {"Crystal", kConservativeCollector, dice(), dice()});
}

}  // namespace biopsy::test
