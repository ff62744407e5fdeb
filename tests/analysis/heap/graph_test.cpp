#include <doctest/doctest.h>

#include <ostream>
#include <random>

#include "base/error.h"
#include "heap/graph/address_index.h"
#include "heap/graph/graph_builder.h"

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
