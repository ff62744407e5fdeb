#include <doctest/doctest.h>
#include <fmt/core.h>

#include "base/io/json_writer.h"
#include "base/text.h"
#include "heap/dump_format/dump_reader.h"
#include "heap/dump_format/dump_writer.h"
#include "random_heap.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

// Released files must keep opening: never edit this one.
std::string version_1() {
  return source_path("tests/analysis/heap/dump_format/version-1.json");
}

std::string spell_out(const HeapGraph& graph) {
  std::string text;
  for (const RootSet& set : graph.root_sets()) {
    text += fmt::format("\nroot {} {}", set.name, set.conservative);
    for (const NodeId node : set.objects) text += fmt::format(" {}", node);
  }
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    text += fmt::format("\n{} {} {} {} {} [{}] {}", to_string(graph.address(node)),
                        graph.bytes(node), graph.type_name(node),
                        static_cast<int>(graph.kind(node)), graph.length(node).value_or(kNoLength),
                        printable(graph.text(node)), graph.value_hash(node));
    for (size_t i = 0; i < graph.references(node).size(); ++i) {
      const EdgeNote note = graph.edge_note(node, i);
      text += fmt::format(" {}:{}:{}", graph.references(node)[i], graph.edge_name(note),
                          note.conservative != 0);
    }
  }
  return text;
}

std::string written(const Heap& heap) {
  Monitor silent;
  StringSink dump;
  write_heap_dump(heap, dump, silent);
  return dump.text();
}

Heap read_back(const std::string& dump) {
  Monitor silent;
  dump_format::DumpReader reader("dump", HeapColumns::all(), silent);
  reader.write(dump);
  return reader.finish();
}

TEST_CASE("a written heap reads back as the very same graph") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Heap heap = random_heap(seed, seed % 100 == 0 ? 20'000 : 30, 5);
    const Heap again = read_back(written(heap));
    REQUIRE(spell_out(again.graph()) == spell_out(heap.graph()));
    CHECK(again.origin() == heap.origin());
    CHECK(again.skipped_lines() == 0);
  }
}

TEST_CASE("a long string is spelled as a whole, wherever its pieces end") {
  for (const std::string end : {"😀é", "😀\x80\x80\x80\x80", "\xf0\x9f", "\n"}) {
    for (size_t start = 65'528; start < 65'540; ++start) {
      CAPTURE(start);
      const std::string text = std::string(start, '<') + end;
      GraphBuilder builder({.text_bytes = UINT32_MAX});
      builder.add_object({.address = Address(16),
                          .type = builder.add_type("String"),
                          .kind = ObjectKind::kString,
                          .text = text});
      Monitor silent;
      const std::string dump = written(Heap(std::move(builder).finish(silent)));
      CHECK(contains(dump, json_quoted(text)));
      CHECK(contains(dump, "\"hex\"") == contains(dump, "\\ufffd"));
    }
  }
}

TEST_CASE("a dump is strict JSON with what reap insists on, and survives sorted keys") {
  const Heap heap = random_heap(7, 2000, 5);
  const Outcome sorted = run({"ruby", "-rjson", "-Eutf-8", "-e", R"(
    STDIN.each_line do |line|
      record = JSON.parse(line)
      record.fetch({"ARRAY" => "length", "HASH" => "size", "ROOT" => "root"}.fetch(record["type"], "address"))
      puts JSON.generate(record.sort.to_h)
    end)"},
                             written(heap));
  REQUIRE_MESSAGE(sorted.exit_code == 0, sorted.err);
  CHECK(spell_out(read_back(sorted.out).graph()) == spell_out(heap.graph()));
}

TEST_CASE("a dump of version 1 opens") {
  const Json summary = biopsy_json({"heap", "summary", version_1()});
  CHECK(summary["runtime"].text() == "Crystal");
  CHECK(summary["slack_bytes"].integer() == 2048);
  CHECK(summary["reachable"]["bytes"].integer() == 336);
  CHECK(summary["unreachable"]["objects"].integer() == 1);
  CHECK(summary["retained_by_type"].where("type", "Array(String)")["bytes"].integer() == 112);
  CHECK_CONTAINS(biopsy({"heap", "summary", version_1()}).out, "Slack:       2.0 KiB");

  const Json path = biopsy_json({"heap", "path", version_1(), "0x7f0000003020"});
  CHECK(path["path"][1]["via"].text() == "@buffer");
  CHECK(path["path"][3]["label"].text() == "Logger.@@values");
  CHECK(!path["conservative"].flag());
  CHECK(biopsy_json({"heap", "find", version_1(), "-s", "\xff"})["total"]["objects"].integer() ==
        1);

  const Json types = biopsy_json({"heap", "types", version_1(), "--reachable"});
  CHECK(types["types"].where("type", "Array(String)")["reachable_bytes"].integer() == 144);
  CHECK(types["types"].where("type", "Fiber")["reachable_objects"].integer() == 3);
  CHECK_CONTAINS(biopsy({"heap", "types", version_1(), "--reachable"}).out, "Reaches");
}

TEST_CASE("a guess is marked in every format") {
  const std::string guessed = "0x7f0000003040";
  CHECK_CONTAINS(biopsy({"heap", "path", version_1(), guessed}).out, "@proc (guess)");
  CHECK(biopsy_json({"heap", "path", version_1(), guessed})["path"][0]["conservative"].flag());
  const auto drawn = [&](const char* format) {
    return biopsy({"heap", "graph", version_1(), guessed, "--format", format}).out;
  };
  CHECK_CONTAINS(drawn("dot"), R"([label="@proc", style=dashed])");
  CHECK_CONTAINS(drawn("mermaid"), "-.->");
  CHECK_CONTAINS(drawn("text"), "0x7f0000005000 (guess)");
  const Scratch scratch;
  REQUIRE(
      biopsy({"heap", "summary", version_1(), "-o", scratch.path("a.heapsnapshot")}).exit_code ==
      0);
  CHECK_CONTAINS(read_file(scratch.path("a.heapsnapshot")), "\"@proc (guess)\"");
}

TEST_CASE("a later version, a damaged one and a cut dump are named") {
  const std::string dump = read_file(version_1());
  const Outcome later =
      biopsy({"heap", "types", "-"}, replaced(dump, "\"version\":1", "\"version\":2"));
  CHECK(later.exit_code == 1);
  CHECK_CONTAINS(later.err, "a dump of version 2, and this biopsy reads up to version 1");
  CHECK_CONTAINS(
      biopsy({"heap", "types", "-"}, replaced(dump, "\"version\":1", "\"version\":[]")).err,
      "version record is damaged");
  CHECK_CONTAINS(biopsy({"heap", "types", "-"}, dump.substr(0, dump.rfind("{\"address\""))).err,
                 "has only 6 of its 7 objects");
}

TEST_CASE("a diff tells a reused slot from the object that had it") {
  const Scratch scratch;
  const std::string before = read_file(version_1());
  // One string gives way to a longer one, and the garbage's slot goes to a live one like it.
  const std::string after =
      replaced(replaced(before, R"("bytesize":7, "value":"guessed")", R"("bytesize":8)"),
               R"("0x7f0000003020"])", R"("0x7f0000003020", "0x7f0000003060"])");
  const std::string second = scratch.write("b.json", after);
  const Json diff = biopsy_json({"heap", "diff", version_1(), second});
  CHECK(diff["method"].text() == "slots");
  CHECK(diff["objects"].integer() == 2);
  CHECK(biopsy_json({"heap", "diff", version_1(), version_1()})["objects"].integer() == 0);
  const Json stayed = biopsy_json({"heap", "diff", version_1(), second, version_1()});
  CHECK(stayed["objects"].integer() == 1);
  CHECK(stayed["unreachable"]["objects"].integer() == 1);

  const std::string elsewhere = replaced(before, "0x7f", "0x6f");
  const Json other = biopsy_json({"heap", "diff", version_1(), scratch.write("c.json", elsewhere)});
  CHECK(other["caveats"][0]["kind"].text() == "different-processes");
  CHECK(other["objects"].integer() == 0);
}

}  // namespace
}  // namespace biopsy::test
