#include <doctest/doctest.h>

#include <algorithm>

#include "attach/targets/ptrace_target.h"
#include "crystal/gc/walk.h"
#include "heap/graph/address_index.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "target/copy.h"

namespace biopsy::test {
namespace {

namespace gc = crystal::gc;

// Reads "NAME Pointer(Void)@0x7f…".
Address address_named(Process& program, const std::string& name) {
  const std::string line = program.wait_for(name + " ");
  return parse_address(line.substr(line.find('@') + 1)).value();
}

// Shows another word at one address.
class Altered : public Memory {
 public:
  Altered(const Memory& inner, Address at, Address word) : inner_(inner), at_(at), word_(word) {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    const size_t count = inner_.read_some(address, into);
    if (at_ >= address && at_ + sizeof word_ <= address + count) {
      std::copy_n(reinterpret_cast<const std::byte*>(&word_), sizeof word_, &into[at_ - address]);
    }
    return count;
  }

 private:
  const Memory& inner_;
  Address at_, word_;
};

TEST_CASE("the walk of the collector's heap finds what the program made") {
  Process program({crystal_program("orphans")});
  const Address kept = address_named(program, "kept");
  const Address pointer_free = address_named(program, "pointer-free");
  const Address freed = address_named(program, "freed");
  program.wait_for("ready");

  Monitor silent;
  PtraceTarget target(program.pid(), build_path("biopsy"));
  const auto copy = target.make_copy(silent);
  const Modules modules(target);
  const gc::Blocks blocks(*copy, modules, silent);
  CHECK(blocks.object_at(kept + 1299) == kept);
  CHECK(!blocks.object_at(freed));

  GraphBuilder builder({});
  builder.add_type("object");
  gc::walk_heap(
      *copy, blocks, {}, [](ObjectFacts&, auto) {}, builder, silent);
  const HeapGraph graph = std::move(builder).finish(silent);
  const AddressIndex index(graph.addresses());
  const uint64_t kept_bytes = graph.bytes(index.find(kept));
  CHECK(kept_bytes >= 1300);
  CHECK(kept_bytes < 1400);
  size_t alike = 0;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.bytes(node) == kept_bytes) ++alike;
  }
  CHECK(alike == 700);
  CHECK(graph.bytes(index.find(pointer_free)) >= 5000);
  CHECK(graph.references(index.find(pointer_free)).empty());
  CHECK(graph.dangling_references() == 0);

  // A loop in a free list, and one in the list of indexes.
  const Address lowest = blocks.tables().lowest_index;
  CHECK_THROWS_AS(gc::Blocks(Altered(*copy, freed, freed), modules, silent), Error);
  CHECK_THROWS_AS(
      gc::Blocks(Altered(*copy, lowest + offsetof(gc::PageIndex, links), lowest), modules, silent),
      Error);
}

TEST_CASE("the collector is found however it is linked, and only where there is one") {
  Monitor silent;
  for (const char* name : {"1.6-static", "1.6-stripped"}) {
    const auto build = crystal_build(name);
    if (!build) continue;
    Process program({build->program(), "healthy"});
    const Address mailbox = parse_address(program.wait_for("mailbox ")).value();
    program.wait_for("ready");
    PtraceTarget target(program.pid(), build_path("biopsy"));
    CHECK(gc::Blocks(target, Modules(target), silent).object_at(mailbox + 8) == mailbox);
  }
  Process other({"sh", "-c", "echo ready; read line"});
  other.wait_for("ready");
  PtraceTarget target(other.pid(), build_path("biopsy"));
  CHECK_THROWS_WITH(gc::Blocks(target, Modules(target), silent),
                    "no Boehm collector of a known layout was found.");
}

}  // namespace
}  // namespace biopsy::test
