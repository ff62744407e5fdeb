#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

// 64 GiB, which would outlast the deadline of any command that read them all.
std::string endless(const std::string& compressor, const std::string& line) {
  const std::string member =
      output_of({"sh", "-c", R"(yes "$0" | head -c 16M | )" + compressor, line});
  std::string all;
  for (int count = 0; count < 4096; ++count) all += member;
  return all;
}

TEST_CASE("each reader gives up on a compressed file of blank lines") {
  const Scratch scratch;
  for (const std::string& content : {endless("gzip", ""), endless("zstd", " \t\r")}) {
    const std::string file = scratch.write("blank", content);
    for (const Words& command :
         {Words{"heap", "summary"}, Words{"tracing", "report"}, Words{"profile", "report"}}) {
      const Outcome outcome = biopsy(command + Words{file});
      CHECK(outcome.exit_code == 1);
      CHECK_CONTAINS(outcome.err, "of blank lines in a row");
    }
  }
}

TEST_CASE("a dump may hold a long string of blanks") {
  const Scratch scratch;
  const std::string file =
      scratch.write("dump.json", R"({"address":"0x10", "type":"STRING", "value":")" +
                                     std::string(9 << 20, ' ') + R"(", "memsize":40})" + "\n");
  CHECK(biopsy_json({"heap", "summary", file})["reachable"]["objects"].integer() == 1);
}

}  // namespace
}  // namespace biopsy::test
