#include <doctest/doctest.h>

#include "base/text.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

constexpr const char* kDump = R"({"type":"ROOT", "root":"vm", "references":["0x10", "0x20"]}
{"address":"0x10", "type":"MODULE", "name":"Cache", "references":["0x30"], "memsize":568}
{"address":"0x20", "type":"IMEMO", "class":"0x30", "imemo_type":"constcache", "memsize":40}
{"address":"0x30", "type":"ARRAY", "length":0, "memsize":4000}
)";

TEST_CASE("a file's extension is never belied") {
  const Scratch folder;
  const auto write = [&](const std::string& option, const std::string& name) {
    return biopsy({"heap", "summary", "-", option, folder.path(name)}, kDump);
  };
  for (const char* name : {"x.png", "x.PDF", "x.json", "x.dot"}) {
    const Outcome outcome = write("-f", name);
    CHECK(outcome.exit_code == 2);
    CHECK_CONTAINS(outcome.err, "End the name in .svg");
  }
  CHECK(write("--dot", "x.svg").exit_code == 2);
  CHECK(folder.names().empty());

  CHECK(write("--folded", "x.txt").exit_code == 0);
  CHECK(write("-f", "x.1").exit_code == 0);
  CHECK(!contains(read_file(folder.path("x.1")), "<html"));
  CHECK(write("-f", "x.html").exit_code == 0);
  CHECK_CONTAINS(read_file(folder.path("x.html")), "<html");
}

TEST_CASE("a slip is answered with what was probably meant") {
  const Scratch folder;
  const std::string dump = folder.write("heap.json", kDump);
  CHECK_CONTAINS(biopsy({"heap", "path", dump}).err, "must follow " + dump);
  CHECK_CONTAINS(biopsy({"heap", "path", dump, "here"}).err, "is not an address");
  CHECK_CONTAINS(biopsy({"heap", "summary", "8799"}).err, "give -p 8799");
  CHECK_CONTAINS(biopsy({"heap", "diff", "8799", dump}).err, "heap dump FILE -p 8799");
  CHECK_CONTAINS(biopsy({"heap", "find", dump, "-t", "Cache"}).out, "--name Cache");
  CHECK(!contains(biopsy({"heap", "find", dump, "-t", "Other"}).out, "--name"));
}

TEST_CASE("what a constant cache refers to is not its class") {
  const Outcome path = biopsy({"heap", "path", "-", "0x30"}, kDump);
  CHECK_CONTAINS(path.out, "constcache");
  CHECK(!contains(path.out, "class"));
  CHECK_CONTAINS(biopsy({"heap", "graph", "-", "0x20"}, kDump).out, "0x30");
}

}  // namespace
}  // namespace biopsy::test
