#include <doctest/doctest.h>

#include <random>

#include "base/error.h"
#include "profile/formats/read_profile.h"
#include "recordings.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

std::string evented(const std::string& events) {
  return R"({"shared":{"frames":[{"name":"a"},{"name":"b","file":"b.js","line":null}]},
      "profiles":[{"type":"evented","unit":"microseconds","endValue":12,"events":[)" +
         events + "]}]}";
}

std::string plain_bytes(Format format) {
  return format == Format::kPprof ? run({"gzip", "-dc"}, read_file(fixture(format))).out
                                  : read_file(fixture(format));
}

}  // namespace

TEST_CASE("folded stacks of flamegraph.pl, rbspy and py-spy") {
  CHECK(figures(parsed("\xef\xbb\xbf# perf\r\nmain;f(int, int) 2\r\n\r\nmain\t1.6\r\n")) ==
        "f(int, int)  2 2\nmain  2 4\n");
  CHECK(figures(parsed("block (2 levels) in a - /a.rb:3;sleep [c function] - (unknown) 7\n")) ==
        "block (2 levels) in a /a.rb 0 7\nsleep [c function]  7 7\n");
  CHECK(figures(parsed("<module> (a.py:9);work (lib/b.py:2) 4\n<module> (a.py:8) 1\n")) ==
        "<module> a.py 1 5\nwork lib/b.py 4 4\n");
}

TEST_CASE("speedscope's events become times, without the gaps between them") {
  CHECK(figures(parsed(evented(R"({"type":"O","frame":0,"at":0},{"type":"O","frame":1,"at":1},
      {"type":"C","frame":1,"at":4},{"type":"C","frame":0,"at":5},{"type":"O","frame":1,"at":10})"))) ==
        "a  2000 5000\nb b.js 5000 5000\n");
}

TEST_CASE("a callgrind cycle costs no more than its members, and is noted") {
  const Recording recording = parsed(
      "events: Ir Dr\nfl=(1) a.c\nfn=(1) main\n1 100 7\ncfn=(2) a\ncalls=1 +4\n* 30\n"
      "fn=(2)\n+4 20\ncfn=(3) b\ncalls=2 9\n+1 25\nfn=(3)\n0x9 10\ncfn=(2)\ncalls=1 -4\n* 5\n");
  CHECK(figures(recording) == "a a.c 20 30 2\nb a.c 10 15 2\nmain a.c 100 130\n");
  CHECK(function_named(recording, "a").frame.line == 5);
  CHECK(recording.profile.totals(0)[kEmptyStack] == doctest::Approx(130));
  CHECK_CONTAINS(recording.notes.at(1), "2 functions in cycles");
}

TEST_CASE("a damaged file is refused with the place, and an unknown one with what is known") {
  CHECK_CONTAINS(refusal("a;b 1\na;c\n"), "line 2 (\"a;c\") does not end with a count");
  CHECK_CONTAINS(refusal("a 1\nb -1\n"), "line 2");
  CHECK_CONTAINS(refusal("a 1\nb nan\n"), "line 2");
  CHECK_CONTAINS(refusal("a 1 2\nb 3 4\n"), "two counts");
  CHECK_CONTAINS(refusal("events: Ir\nfn=a\ncfn=b\ncalls=1 1\n"), "line 4");
  CHECK_CONTAINS(refusal(evented(R"({"type":"O","frame":2,"at":0})")),
                 "profiles[0].events[0].frame");
  CHECK_CONTAINS(refusal(evented(R"({"type":"C","frame":0,"at":0})")), "events[0] closes");
  CHECK_CONTAINS(refusal(R"({"shared":{},"profiles":[1,?]})"), "byte 27");
  CHECK_CONTAINS(refusal(plain_bytes(Format::kSpeedscope).substr(0, 300)), "byte 300");
  CHECK_CONTAINS(refusal(plain_bytes(Format::kPprof).substr(0, 9)), "byte 6");
  CHECK_CONTAINS(refusal("Dear reader,\n"), "callgrind, pprof, folded stacks");
  CHECK_CONTAINS(refusal(""), "it is empty");
}

TEST_CASE("our other files are refused as what they are") {
  const std::string profile = fixture(Format::kFolded);
  const std::string report = biopsy({"profile", "report", profile, "--json"}).out;
  CHECK_CONTAINS(refusal(report), "it is a report from --json");
  CHECK_CONTAINS(refusal(report), "-o FILE.pb.gz, .speedscope.json, .callgrind or .folded");
  CHECK_CONTAINS(refusal(biopsy({"profile", "diff", profile, profile, "--json"}).out),
                 "a report from `profile diff --json`");
  for (const char* format : {"svg", "html"}) {
    CHECK_CONTAINS(refusal(biopsy({"profile", "report", profile, "--format", format}).out),
                   "it is a flame graph");
  }
  CHECK_CONTAINS(refusal(R"({"address":"0x10", "type":"OBJECT", "memsize":40})"), "heap summary");
  CHECK_CONTAINS(refusal("\n```json\n{}\n"), "line 2 (\"```json\") starts none");
}

TEST_CASE("functions that are named like another format's keys do not mislead") {
  const std::string dump = R"({"mode":"new","missed_samples" : 0,"raw":[2,1,2,5],
      "frames":{"1":{"name":"shared"},"2":{"name":"profiles"}}})";
  CHECK(figures(parsed(dump)) == "profiles  5 5\nshared  0 5\n");
  CHECK_CONTAINS(parsed(dump).notes.at(0), "The mode \"new\" is unknown");
}

TEST_CASE("a mutated file is refused, or gives a profile that can be written and read again") {
  std::mt19937 random(8);
  Monitor monitor;
  for (const Format format : kProfileFormats) {
    const std::string original = plain_bytes(format);
    int refused = 0;
    int accepted = 0;
    for (int round = 0; round < 400; ++round) {
      std::string bytes = original;
      const size_t place = random() % bytes.size();
      if (round % 4 == 0) bytes.erase(place, random() % 40);
      if (round % 4 == 1) bytes.insert(place, original, random() % original.size(), 12);
      if (round % 4 == 2) bytes[place] = static_cast<char>(random());
      if (round % 4 == 3) bytes.resize(place);
      std::optional<Recording> recording;
      try {
        recording = parse_profile(bytes, "file", monitor);
        ++accepted;
      } catch (const Error&) {
        ++refused;
        continue;
      }
      CAPTURE(bytes);
      const Recording again = parse_profile(written(*recording, Format::kCallgrind), "", monitor);
      CHECK(again.graph->total() == doctest::Approx(recording->profile.totals(0)[0]).epsilon(0.02));
    }
    CHECK(refused > 0);
    CHECK(accepted > 0);
  }
}

}  // namespace biopsy::test
