#include <doctest/doctest.h>

#include <ostream>
#include <random>

#include "base/error.h"
#include "heap/graph/address_index.h"
#include "heap/graph/graph_builder.h"
#include "heap/graph/hash.h"

namespace biopsy {
namespace {

TEST_CASE("the address index agrees with a map, however addresses are spread") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937_64 dice(seed);
    const uint64_t span = uint64_t{1} << (4 + dice() % 60);
    const uint64_t alignment = uint64_t{1} << dice() % 6;
    std::vector<Address> addresses(dice() % 2000);
    std::map<Address, NodeId> expected;
    for (NodeId node = 0; node < addresses.size(); ++node) {
      addresses[node] = Address(dice() % span * alignment);
      expected.emplace(addresses[node], node);
    }
    const AddressIndex index(addresses);
    REQUIRE(index.distinct_addresses() == expected.size());
    addresses.emplace_back(0);
    for (const Address near : addresses) {
      for (const Address address : {near, near + 1, near - alignment, near + 64 * alignment}) {
        REQUIRE(index.find(address) == (expected.contains(address) ? expected[address] : kNoNode));
      }
    }
  }
}

TEST_CASE("a flat array keeps its items as it moves from malloc to ever larger mappings") {
  FlatArray<uint32_t> numbers;
  constexpr uint32_t kCount = 3'000'000;
  for (uint32_t i = 0; i < kCount; ++i) numbers.push_back(i);
  numbers.grow_to(2 * kCount);
  size_t wrong = 0;
  for (uint32_t i = 0; i < numbers.size(); ++i) wrong += numbers[i] != (i < kCount ? i : 0) ? 1 : 0;
  CHECK(wrong == 0);
}

TEST_CASE("a packed column gives back numbers of every width") {
  std::mt19937_64 dice(1);
  for (int width = 0; width <= 64; ++width) {
    const uint64_t mask = width == 64 ? UINT64_MAX : (uint64_t{1} << width) - 1;
    const uint64_t base = dice();
    std::vector<uint64_t> numbers(dice() % 1000);
    PackedColumn column;
    for (uint64_t& number : numbers) column.push_back(number = base + (dice() & mask));
    column.seal();
    std::vector<uint64_t> in_order;
    column.for_each([&](size_t, uint64_t number) { in_order.push_back(number); });
    REQUIRE(in_order == numbers);
    for (size_t i = 0; i < numbers.size(); ++i) REQUIRE(column[i] == numbers[i]);
    for (size_t i = 1; i < numbers.size(); ++i) {
      REQUIRE((column.pair_at(i - 1) == std::pair(numbers[i - 1], numbers[i])));
    }
  }
}

TEST_CASE("references keep their targets and notes, however far apart and unaligned the objects") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937_64 dice(seed);
    const uint64_t stride = ((uint64_t{1} << dice() % 40) + seed % 2) * (seed % 4 < 2 ? 8 : 1);
    const NodeId count = seed == 0 ? 100'000 : 1 + dice() % 2000;
    const std::vector<std::string> names{"", "class", "@a", "@b"};
    GraphBuilder builder({.edge_notes = true});
    const TypeId type = builder.add_type("Cart");
    using Edge = std::tuple<NodeId, NodeId, std::string, bool>;
    std::vector<Edge> expected;
    for (NodeId node = 0; node < count; ++node) {
      builder.add_object({Address(node * stride), 8, type});
      for (size_t left = dice() % 6; left > 0; --left) {
        const NodeId target = dice() % (count + count / 10);
        const std::string& name = names[dice() % (seed % 3 == 0 ? 2 : 4)];
        const bool is_guess = seed % 3 == 2 && dice() % 4 == 0;
        builder.add_reference(Address(target * stride), {builder.edge_name(name), is_guess});
        if (target < count) expected.emplace_back(node, target, name, is_guess);
      }
    }
    Monitor monitor;
    const HeapGraph graph = std::move(builder).finish(monitor);
    std::vector<Edge> found;
    for (NodeId node = 0; node < count; ++node) {
      for (size_t i = 0; i < graph.references(node).size(); ++i) {
        found.emplace_back(node, graph.references(node)[i],
                           graph.edge_name(graph.edge_note(node, i)), graph.is_guess(node, i));
      }
    }
    REQUIRE(found == expected);
  }
}

TEST_CASE("a string's hash is kept, whether its text is whole, cut or left out") {
  for (const bool labels : {true, false}) {
    GraphBuilder builder({.labels = labels, .hashes = true, .text_bytes = 4});
    const TypeId type = builder.add_type("String");
    builder.add_object({Address(8), 40, type, ObjectKind::kString, 3, "one", hash_bytes("one")});
    builder.add_object(
        {Address(16), 40, type, ObjectKind::kString, 5, "three", hash_bytes("three")});
    builder.add_object({Address(24), 40, type, ObjectKind::kString, 2000});
    Monitor monitor;
    const HeapGraph graph = std::move(builder).finish(monitor);
    CHECK(graph.value_hash(0) == hash_bytes("one"));
    CHECK(graph.value_hash(1) == hash_bytes("three"));
    CHECK(graph.value_hash(2) == 0);
    CHECK(graph.text(1) == (labels ? "thre" : ""));
  }
}

TEST_CASE("edge notes stay with their edges when dangling ones are dropped") {
  GraphBuilder builder(HeapColumns::all());
  builder.add_object({Address(0x10), 16, builder.add_type("Cart")});
  builder.add_reference(Address(0x90), {.name = builder.edge_name("@gone")});
  builder.add_reference(Address(0x20), {.name = builder.edge_name("@items")});
  builder.add_object({Address(0x20), 16, builder.add_type("Buffer")});
  builder.add_reference(Address(0x10), {.conservative = true});
  builder.add_root("stack", Address(0x10), true);
  Monitor monitor;
  const HeapGraph graph = std::move(builder).finish(monitor);

  CHECK(graph.dangling_references() == 1);
  REQUIRE(graph.references(0).size() == 1);
  CHECK(graph.references(0)[0] == 1);
  CHECK(graph.edge_name(graph.edge_note(0, 0)) == "@items");
  CHECK(graph.edge_note(0, 0).conservative == 0);
  CHECK(graph.edge_note(1, 0).conservative == 1);
  CHECK(graph.root_sets().at(0).conservative);
}

TEST_CASE("a string's label is a prefix of whole characters") {
  GraphBuilder builder({.text_bytes = 4});
  const TypeId type = builder.add_type("String");
  builder.add_object({Address(8), 40, type, ObjectKind::kString, 6, "café!"});
  builder.add_object({Address(16), 40, type, ObjectKind::kString, 4, "cafe"});
  builder.add_object({Address(24), 40, type, ObjectKind::kString, 2000});
  Monitor monitor;
  const HeapGraph graph = std::move(builder).finish(monitor);
  CHECK(graph.label(0) == "\"caf…\"");
  CHECK(graph.label(1) == "\"cafe\"");
  CHECK(graph.label(2) == "2,000 bytes");
}

TEST_CASE("sizes whose sum would wrap around are refused") {
  GraphBuilder builder({});
  builder.add_object({Address(8), UINT64_MAX, builder.add_type("Blob")});
  CHECK_THROWS_AS(builder.add_object({Address(16), 1}), Error);
}

}  // namespace
}  // namespace biopsy
