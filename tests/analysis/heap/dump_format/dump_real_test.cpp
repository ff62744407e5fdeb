#include <doctest/doctest.h>

#include <set>

#include "heap/dump_format/dump_reader.h"
#include "heap/graph/hash.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

// Returns the program's own count of its Marker objects.
size_t dump_awkward_heap(const Runtime& ruby, const std::string& path, const std::string& kind) {
  const Outcome outcome =
      run({ruby.executable, source_path("tests/programs/awkward_dump.rb"), path, kind});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return std::stoul(outcome.out);
}

TEST_CASE("every Ruby's dump is read whole, raw bytes and free slots included") {
  const Scratch scratch;
  const std::string value = "say \"hi\", \"memsize\":1}\n\\\t\x01";
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    const size_t expected = dump_awkward_heap(ruby, scratch.path("dump"), "full");
    Monitor monitor;
    Heap heap = dump_format::read_dump(scratch.path("dump"), HeapColumns::all(), monitor);
    const HeapGraph& graph = heap.graph();
    CHECK(heap.skipped_lines() == 0);
    CHECK(graph.repeated_addresses() == 0);

    size_t markers = 0;
    size_t strings = 0;
    std::map<std::string, int> markers_by_file;
    std::set<std::string> umlaut_methods;
    for (NodeId node = 0; node < graph.object_count(); ++node) {
      if (graph.text(node) == value && graph.value_hash(node) == hash_bytes(value)) ++strings;
      const AllocationSite& site = graph.sites()[graph.site(node)];
      if (graph.type_name(node) == "Array" && site.file == "umlaut.rb") {
        umlaut_methods.insert(site.method);
      }
      if (graph.type_name(node) != "Marker" || !heap.dominators(monitor).is_reachable(node))
        continue;
      ++markers;
      if (site.line == 7) ++markers_by_file[site.file];
    }
    // The dump of Ruby 3.0 does not say whose singleton class one of them has.
    CHECK(markers == expected - (ruby.version == "3.0" ? 1 : 0));
    CHECK(strings == 1);
    CHECK(markers_by_file["umlaut.rb"] == 5000);
    REQUIRE(umlaut_methods.size() == 1);
    CHECK((*umlaut_methods.begin() == "größe" ||
           *umlaut_methods.begin() == "gr\uFFFD\uFFFD\uFFFD\uFFFDe"));
    for (const char* file :
         {"plain.rb", "5\" disk\\new.rb", "a\", \"b.rb", "two\nlines.rb", "café\"}.rb", "end\\"}) {
      CHECK_MESSAGE(markers_by_file[file] == 100, std::string(file));
    }
  }
}

TEST_CASE("a since: dump does not pass for garbage") {
  const Scratch scratch;
  const size_t markers = dump_awkward_heap(rubies().front(), scratch.path("dump"), "since");
  const Outcome outcome = biopsy({"heap", "summary", scratch.path("dump"), "--json"});
  const Json summary = Json::parse(outcome.out);
  CHECK_CONTAINS(outcome.err, "has no roots");
  CHECK(summary["roots_inferred"].flag());
  CHECK(summary["reachable"]["objects"].integer() > markers);
  CHECK(summary["unreachable"]["objects"].integer() == 0);
}

TEST_CASE("a real dump rewritten by a JSON library gives the same summary") {
  const Scratch scratch;
  const std::string program = R"(
    File.open(ARGV[0], "w") { |file| ObjectSpace.dump_all(output: file) }
    random = Random.new(1)
    File.foreach(ARGV[0]) { |line| puts JSON.parse(line).to_a.shuffle(random: random).to_h.to_json })";
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    const std::string path = scratch.path("dump");
    const Outcome rewritten = run({ruby.executable, "-robjspace", "-rjson", "-e", program, path});
    REQUIRE_MESSAGE(rewritten.exit_code == 0, rewritten.err);
    const Outcome original = biopsy({"heap", "summary", path, "-c", "2000"});
    REQUIRE(original.exit_code == 0);
    CHECK((biopsy({"heap", "summary", "-", "-c", "2000"}, rewritten.out).out == original.out));
  }
}

}  // namespace
}  // namespace biopsy::test
