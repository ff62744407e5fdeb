#include "heap/dump_format/dump_reader.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>
#include <thread>

#include "base/error.h"
#include "base/io/byte_scan.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

using namespace std::string_literals;

const std::string kRoot = R"({"type":"ROOT", "root":"vm", "references":["0x10"]})";
const std::string kCart =
    R"({"address":"0x10", "type":"OBJECT", "class":"0x30", "ivars":1, "references":["0x20"], )"
    R"("file":"cart.rb", "line":7, "method":"add", "generation":3, "memsize":40, )"
    R"("flags":{"old":true}})";
const std::string kString =
    R"({"address":"0x20", "type":"STRING", "bytesize":3, "value":"a\"b", "memsize":41})";
const std::string kClass = R"({"address":"0x30", "type":"CLASS", "name":"Cart", "memsize":500})";
const std::string kDump = kRoot + "\n" + kCart + "\n" + kString + "\n" + kClass + "\n";

struct Listener : Monitor {
  void check() override { from_other_thread |= std::this_thread::get_id() != thread; }
  void warn(std::string_view message) override { warnings += message; }

  std::string warnings;
  std::thread::id thread = std::this_thread::get_id();
  bool from_other_thread = false;
};

Heap read(std::string_view dump, Monitor& monitor, size_t piece_bytes = SIZE_MAX) {
  dump_format::DumpReader reader("dump", HeapColumns::all(), monitor);
  for (; !dump.empty(); dump.remove_prefix(std::min(dump.size(), piece_bytes))) {
    reader.write(dump.substr(0, piece_bytes));
  }
  return reader.finish();
}

// All that was read, one object a line.
std::string spell_out(std::string_view dump, size_t piece_bytes = SIZE_MAX) {
  Listener listener;
  const Heap heap = read(dump, listener, piece_bytes);
  const HeapGraph& graph = heap.graph();
  std::string text;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    const AllocationSite& site = graph.sites()[graph.site(node)];
    text += fmt::format("{} {} {} <{}> {}:{}#{}@{}", to_string(graph.address(node)),
                        graph.type_name(node), graph.bytes(node), graph.label(node), site.file,
                        site.line, site.method, static_cast<int>(graph.generation(node)));
    for (const NodeId target : graph.references(node)) text += fmt::format(" >{}", target);
    text += '\n';
  }
  return text + listener.warnings;
}

TEST_CASE("spacing, line endings, key order and lines of a log change nothing") {
  const std::string expected =
      "0x10 Cart 40 <> cart.rb:7#add@3 >1 >2\n"
      "0x20 STRING 41 <\"a\"b\"> :0#@-1\n"
      "0x30 CLASS 500 <Cart> :0#@-1\n";
  for (const std::string& dump : {
           kDump,
           "\xef\xbb\xbf" + kDump,
           kDump.substr(0, kDump.size() - 1),
           replaced(kDump, "\n", "\r\n"),
           replaced(kDump, "\n", "\n\n \t\n"),
           replaced(kDump, ", ", ","),
           replaced(replaced(kDump, "\":", "\" :\t"), "{", " { "),
           replaced(kDump, R"("line":7, "method":"add")", R"("method":"add", "line":7)"),
           replaced(kDump, R"("ivars":1)", R"("new":[1.5e3, {"a":null}], "newer":"x")"),
           "Booting {\n" +
               replaced(kDump, "\n", "\n{\"type\":\"info\", \"line\":\"GET /\"}\n[1] ok\n"),
       }) {
    CAPTURE(dump);
    CHECK(spell_out(dump) == expected);
    CHECK(spell_out(dump, 1) == expected);
  }
}

TEST_CASE("any string of Ruby's layout may hold raw bytes") {
  for (const std::string& odd : {"\""s, "x\\"s, "\\q\""s, "\", \""s, "\"}x"s, "a\nb"s, "\xff\0z"s,
                                 "\", \"x\":y"s, "{\"a\":[]}"s}) {
    CAPTURE(odd);
    CHECK_CONTAINS(spell_out(replaced(kDump, "cart.rb", odd)), "40 <> " + odd + ":7#add@3 >1 >2");
    CHECK_CONTAINS(spell_out(replaced(kDump, "\"add\"", '"' + odd + '"')), "#" + odd + "@3 >1 >2");
    for (const std::string key : {"name", "struct", "value"}) {
      const std::string field = fmt::format(R"("{}":"{}")", key, odd);
      CHECK_CONTAINS(spell_out(replaced(kDump, "\"name\":\"Cart\"", field)), "500 <" + odd + ">");
    }
  }
}

TEST_CASE("a backslash in a path is raw from Ruby, and an escape from anything else") {
  CHECK_CONTAINS(spell_out(replaced(kDump, "cart.rb", "app\\new.rb")), "app\\new.rb:7");
  const std::string compact = replaced(kDump, ", ", ",");
  CHECK_CONTAINS(spell_out(replaced(compact, "cart.rb", R"(a\\\u00e9\ud83d\ude00)")), "a\\é😀:7");
}

TEST_CASE("any five stale bytes in a garbled method name give the same name") {
  const std::string earlier = kDump + kDump;
  for (size_t start = 0; start < kDump.size(); ++start) {
    const std::string method = "\"gr\\u00ff\0"s + earlier.substr(start, 5) + "e\"";
    CHECK(spell_out(replaced(kDump, "\"add\"", method)) ==
          spell_out(replaced(kDump, "\"add\"", "\"gr\uFFFDe\"")));
  }
}

TEST_CASE("a path that spells out keys of its own is ambiguous") {
  Listener listener;
  const Heap heap = read(replaced(kDump, "cart.rb", R"(a", "line":1, "method":"b)"), listener);
  CHECK(heap.skipped_lines() == 1);
  CHECK(heap.graph().object_count() == 2);
  CHECK_CONTAINS(listener.warnings, "line 2");
}

TEST_CASE("a record cut at any byte costs that line alone") {
  for (size_t length = 1; length < kCart.size(); ++length) {
    CAPTURE(length);
    const std::string cut = replaced(kCart, "0x10", "0x50").substr(0, length);
    Listener at_end;
    CHECK(read(kDump + cut, at_end).skipped_lines() == 1);
    CHECK_CONTAINS(at_end.warnings, "cut short: line 5");

    Listener inside;
    const Heap heap = read(replaced(kDump, kCart, cut + "\n" + kCart), inside);
    CHECK(heap.skipped_lines() == 1);
    CHECK(heap.graph().object_count() == 3);

    // With no newline after it, it takes the next record along, but never passes for that one.
    Heap joined = read(replaced(kDump, kCart, cut + kCart), inside);
    CHECK(joined.skipped_lines() == 1);
    CHECK(joined.find(Address(0x50)) == kNoNode);
  }
}

TEST_CASE("many chunks and a line of megabytes keep their order and their line numbers") {
  constexpr NodeId kCount = 200'000;
  std::string items;
  std::string array = R"({"address":"0x10", "type":"ARRAY", "references":["0x10")";
  for (NodeId i = 1; i <= kCount; ++i) {
    const uint64_t address = 0x7f0000000000 + uint64_t{i} * 40;
    array += fmt::format(R"(, "{:#x}")", address);
    items += fmt::format(R"({{"address":"{:#x}", "type":"OBJECT", "file":"a{}b", "line":{}}})",
                         address, '\n', i % 100) +
             "\n";
  }
  const std::string dump = kRoot + "\n" + array + "]}\n" + items + "{\"addr";
  Listener listener;
  const Heap heap = read(dump, listener, 70'001);
  CHECK_CONTAINS(listener.warnings, fmt::format("line {} ", 2 * kCount + 3));
  CHECK_FALSE(listener.from_other_thread);
  CHECK(heap.skipped_lines() == 1);
  const auto references = heap.graph().references(0);
  REQUIRE(references.size() == kCount + 1);
  for (NodeId i = 0; i <= kCount; ++i) REQUIRE(references[i] == i);

  struct Interrupted : Monitor {
    void check() override {
      if (++checks == 30) throw Cancelled();
    }
    int checks = 0;
  } interrupted;
  CHECK_THROWS_AS(read(dump, interrupted), Cancelled);

  // A file is read by several threads.
  const Scratch scratch;
  const std::string path = scratch.write("dump", kRoot + "\n" + items + array + "]}\n{\"addr");
  Listener of_file;
  const Heap from_file = dump_format::read_dump(path, {}, of_file);
  CHECK_CONTAINS(of_file.warnings, fmt::format("line {} ", 2 * kCount + 3));
  CHECK_FALSE(of_file.from_other_thread);
  const auto in_file = from_file.graph().references(kCount);
  REQUIRE(in_file.size() == kCount + 1);
  for (NodeId i = 1; i <= kCount; ++i) REQUIRE(in_file[i] == i - 1);
  interrupted.checks = 0;
  CHECK_THROWS_AS(dump_format::read_dump(path, {}, interrupted), Cancelled);
}

TEST_CASE("a record with a mangled type is counted as skipped, not taken for a line of a log") {
  CHECK_CONTAINS(spell_out(kDump + R"({"address":"0x40", "type":" array", "memsize":40})" + "\n"),
                 "skipped 1 line");
}

TEST_CASE("two dumps in one file are pointed out") {
  CHECK_CONTAINS(spell_out(kDump + kDump), "3 objects at the address of an earlier one");
}

TEST_CASE("records can be read again, as they were written") {
  const Scratch scratch;
  const std::string free_slot = "{\"address\":\"0x8\", \"type\":\"NONE\"}\n";
  Monitor monitor;
  std::vector<std::string> lines(3);
  dump_format::for_each_record(
      scratch.write("dump", replaced(free_slot + kDump, "\n", "\r\n")), monitor,
      [&](NodeId node, const dump_format::Record& record) { lines.at(node) = record.source; });
  CHECK(lines == std::vector{kCart, kString, kClass});
  CHECK_THROWS_AS(dump_format::for_each_record("-", monitor, {}), Error);
}

TEST_CASE("columns that were not asked for are unknown") {
  const Scratch scratch;
  const std::string path = scratch.write("dump", kDump);
  Listener listener;
  Heap heap =
      dump_format::read_dump(path, {.edges = false, .labels = false, .sites = true}, listener);
  CHECK(listener.warnings == "");
  CHECK(heap.graph().type_name(heap.find(Address(0x10))) == "Cart");
  CHECK(heap.graph().generation(0) == 3);
  CHECK(heap.graph().references(0).empty());
  CHECK(heap.graph().label(1) == "");
  CHECK(heap.graph().value_hash(1) == 0);
  CHECK(dump_format::read_dump(path, {}, listener).graph().generation(0) == kNoGeneration);
}

TEST_CASE("the vector and the portable scanning steps agree") {
  std::mt19937 dice(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string text(dice() % 80, '\0');
    for (char& c : text)
      c = dice() % 12 == 0 ? static_cast<char>(dice()) : "0123456789abcdef"[dice() % 16];
    text += '\n' + std::string(kScanPadding, '"');
    const char* fast = text.data();
    const char* plain = text.data();
    REQUIRE(find_in_line<'"', '\\'>(fast) - portable::find_in_line<'"', '\\'>(plain) == 0);
    uint64_t fast_value = 0;
    uint64_t plain_value = 0;
    REQUIRE(take_hex(fast, fast_value) == portable::take_hex(plain, plain_value));
    REQUIRE(fast - plain == 0);
    REQUIRE(fast_value == plain_value);
  }
}

}  // namespace
}  // namespace biopsy::test
