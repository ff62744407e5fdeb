#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

void check_tally(const Json& tally, int64_t objects, int64_t bytes) {
  CHECK(tally["objects"].integer() == objects);
  CHECK(tally["bytes"].integer() == bytes);
}

// A chain of strings, of which the last is garbage.
std::string chain(int length) {
  std::string dump = "{\"type\":\"ROOT\", \"root\":\"vm\", \"references\":[\"0x10\"]}\n";
  for (int i = 1; i <= length; ++i) {
    dump += R"({"address":"0x)" + std::to_string(i) + R"(0", "type":"STRING", )";
    if (i + 1 < length) dump += R"("references":["0x)" + std::to_string(i + 1) + R"(0"], )";
    dump += "\"memsize\":40}\n";
  }
  return dump;
}

std::string packed(const std::string& program, const std::string& text) {
  const Outcome outcome = run({program, "-c"}, text);
  REQUIRE(outcome.exit_code == 0);
  return outcome.out;
}

void check_refusal(const std::string& path, const std::string& cause) {
  const Outcome outcome = biopsy({"heap", "summary", path});
  CHECK(outcome.exit_code == 1);
  CHECK(outcome.out.empty());
  CHECK_CONTAINS(outcome.err, cause);
}

TEST_CASE("the dumps with known answers") {
  struct Known {
    std::string name;
    int unreachable;
    int skipped;
  };
  for (const Known& known : {Known{"clean", 1, 0}, Known{"raw-quote-in-path", 1, 0},
                             Known{"stale-bytes-in-method", 1, 0}, Known{"not-objects", 2, 0},
                             Known{"cut-short", 1, 1}}) {
    CAPTURE(known.name);
    const auto path = shared_file("dumps/" + known.name + ".json");
    if (!path) return;
    const Outcome outcome = biopsy({"heap", "summary", *path, "--json"});
    const Json summary = Json::parse(outcome.out);
    check_tally(summary["reachable"], 5, 1680);
    check_tally(summary["unreachable"], known.unreachable, int64_t{40} * known.unreachable);
    check_tally(summary["by_type"].where("type", "Cart"), 2, 80);
    check_tally(summary["retained_by_type"].where("type", "Cart"), 2, 80);
    CHECK(summary["unreachable_by_type"].find("type", "Cart") == nullptr);
    CHECK(summary["top_retainers"][0]["address"].text() == "0x1000");
    CHECK(summary["top_retainers"][0]["retained_bytes"].integer() == 1680);
    CHECK(summary["top_retainers"].where("address", "0x2000")["retained_bytes"].integer() == 40);
    CHECK(summary["skipped_lines"].integer() == known.skipped);
    CHECK(contains(outcome.err, "line 8") == (known.skipped == 1));
  }
  const Json real = biopsy_json({"heap", "summary", *shared_file("dumps/heapy-my_dump_1.json")});
  check_tally(real["reachable"], 14'393, 3'468'190);
  check_tally(real["unreachable"], 8, 80);
}

TEST_CASE("plain, gzip and zstd, from a file or a pipe, whole or in two parts") {
  const Scratch scratch;
  const std::string dump = chain(30'000);
  std::vector<std::string> forms{dump};
  for (const char* program : {"gzip", "zstd"}) {
    forms.push_back(packed(program, dump));
    forms.push_back(packed(program, dump.substr(0, 999)) + packed(program, dump.substr(999)));
  }
  for (const std::string& form : forms) {
    const std::string path = scratch.write("dump", form);
    for (const Outcome& outcome : {biopsy({"heap", "summary", path, "--json"}),
                                   biopsy({"heap", "summary", "-", "--json"}, form)}) {
      CHECK(outcome.err == "");
      check_tally(Json::parse(outcome.out)["reachable"], 29'999, int64_t{29'999} * 40);
    }
  }
}

TEST_CASE("a compressed file that is cut gives a warning, and a damaged one an error") {
  const Scratch scratch;
  for (const char* program : {"gzip", "zstd"}) {
    std::string bytes = packed(program, chain(30'000));
    const Outcome cut = biopsy({"heap", "summary", "-"}, bytes.substr(0, bytes.size() * 3 / 4));
    CHECK(cut.exit_code == 0);
    CHECK_CONTAINS(cut.err, "compressed data stops early");
    bytes[bytes.size() - 2] ^= 1;
    check_refusal(scratch.write("damaged", bytes), "it is damaged");
  }
}

TEST_CASE("what is not a dump is refused with its cause") {
  const Scratch scratch;
  check_refusal(scratch.path("missing"), "no such file");
  check_refusal(scratch.path(), "is a directory");
  check_refusal(scratch.write("empty", ""), "it is empty");
  check_refusal(scratch.write("other", "{\"type\":\"user\", \"address\":\"Elm St\"}\n"), "no line");
  check_refusal(build_path("biopsy"), "a program or a core file");
  check_refusal("/dev/zero", "not a heap dump");
  check_refusal(scratch.write("pretty", "{\n  \"address\": \"0x8\",\n  \"type\": \"HASH\"\n}\n"),
                "jq -c");
}

TEST_CASE("a silent pipe does not outlast --timeout") {
  Process reader(
      {"sh", "-c", R"("$0" heap summary - --timeout 100ms; echo "exit $?")", build_path("biopsy")});
  CHECK(reader.wait_for("exit ") == "1");
}

TEST_CASE("-c cuts every list, and a last row stands for the rest") {
  const std::string dump = R"({"type":"ROOT", "root":"vm", "references":["0x8", "0x10", "0x18"]}
{"address":"0x8", "type":"HASH", "size":2, "memsize":500}
{"address":"0x10", "type":"ARRAY", "length":1, "memsize":300}
{"address":"0x18", "type":"STRING", "bytesize":6, "value":"\u001b[31m|", "memsize":200}
)";
  const Json json = biopsy_json({"heap", "summary", "-", "-c", "1"}, dump);
  for (const char* list : {"by_type", "retained_by_type", "top_retainers"}) {
    CHECK(json[list].items().size() == 1);
  }
  CHECK(json["top_retainers"][0]["label"].text() == "2 keys");
  CHECK_CONTAINS(biopsy({"heap", "summary", "-", "-c", "1"}, dump).out,
                 "500 B  50.0%        2  … 2 more types");
  CHECK_CONTAINS(biopsy({"heap", "summary", "-"}, dump).out, "\"\\x1b[31m|\"");
}

}  // namespace
}  // namespace biopsy::test
