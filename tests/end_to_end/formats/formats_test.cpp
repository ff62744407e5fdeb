// The files here were written by the first release. Its dump and its profiles lie beside the tests
// of their readers.

#include <doctest/doctest.h>

#include <regex>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

std::string stored(const std::string& name) {
  return source_path("tests/end_to_end/formats/" + name);
}

TEST_CASE("a relayed trace of version 1 reads as it did") {
  const Json then = Json::parse(read_file(stored("trace-1.report.json")));
  const Json now = biopsy_json({"tracing", "report", stored("trace-1.log")});
  for (const char* key : {"events", "skipped_lines", "duration_ms", "active_ms", "collector_ms"}) {
    CHECK(now[key].number() == then[key].number());
  }
  for (const Json& fiber : then["fibers"].items()) {
    const Json& same = now["fibers"].where("id", fiber["id"].text());
    CHECK(same["name"].text() == fiber["name"].text());
    for (const char* key : {"active_ms", "switches", "longest_run_ms", "runnable_ms"}) {
      CHECK(same[key].number() == fiber[key].number());
    }
  }
}

TEST_CASE("watch still writes version 1, with each of its keys") {
  Process ruby({"/usr/bin/ruby", "-e", "puts 'ready'; $stdout.flush; sleep"});
  ruby.wait_for("ready");
  const std::string out = biopsy({"watch", "-p", ruby.pid_text(), "-d", "1ms", "--json"}).out;
  const Json now = Json::parse(out.substr(0, out.find('\n')));
  CHECK(now["version"].integer() == 1);

  const std::string then = read_file(stored("watch-1.jsonl"));
  const std::regex key("\"(\\w+)\":");
  int keys = 0;
  for (std::sregex_iterator each(then.begin(), then.end(), key), end; each != end; ++each, ++keys) {
    CHECK_MESSAGE(now.has((*each)[1]), (*each)[1].str());
  }
  CHECK(keys == 2 * 14);
}

}  // namespace
}  // namespace biopsy::test
