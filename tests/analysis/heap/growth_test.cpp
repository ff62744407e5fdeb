#include <doctest/doctest.h>

#include "base/text.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

std::string program() {
  return source_path("tests/programs/growth.rb");
}

struct Dumps {
  Dumps(const Runtime& ruby, const std::string& scenario, const std::string& tracing)
      : outcome(
            run({ruby.executable, "--disable-gems", program(), folder.path(), scenario, tracing})) {
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  }

  std::string operator[](const std::string& name) const { return folder.path(name + ".json"); }
  Json diff(const std::string& a = "a", const std::string& b = "b") const {
    return biopsy_json({"heap", "diff", (*this)[a], (*this)[b]});
  }

  Scratch folder;
  Outcome outcome;
};

int64_t objects(const Json& diff, const std::string& type) {
  int64_t sum = 0;
  for (const Json& group : diff["groups"].items()) {
    if (group["type"].text() == type) sum += group["objects"].integer();
  }
  return sum;
}

bool has_caveat(const Json& diff, const std::string& kind) {
  return diff["caveats"].find("kind", kind) != nullptr;
}

const Json& at_line(const Json& rows, const std::string& marker) {
  const int line = line_of(program(), marker);
  for (const Json& row : rows.items()) {
    if (!row["line"].is_null() && row["line"].integer() == line) return row;
  }
  throw std::runtime_error("no row for " + marker);
}

TEST_CASE("objects that compaction moved are not new") {
  for (const Runtime& ruby : rubies()) {
    for (const std::string mode : {"off", "on", "late", "at-once"}) {
      INFO(ruby.version, " ", mode);
      const bool at_once = mode == "at-once";
      const Dumps dumps(ruby, at_once ? "compact-at-once" : "compact", at_once ? "on" : mode);
      const int least_moved = ruby.version == "debian" ? 19000 : 1000;
      if (mode == "off") CHECK(std::stoi(dumps.outcome.out) > least_moved);
      const Json diff = dumps.diff();
      CHECK(objects(diff, "Fresh") == 3000);
      CHECK(objects(diff, "Old") == 0);
      CHECK(diff["objects"].integer() < 3200);
      CHECK((diff["method"].text() == "net") == (mode == "off"));
      if (mode == "late") CHECK(has_caveat(diff, "partly-traced"));
    }
  }
}

TEST_CASE("objects in reused slots are new") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    const Json traced = Dumps(ruby, "reuse-same", "on").diff();
    const Json& group = traced["groups"].where("type", "Old");
    CHECK(group["objects"].integer() == 3000);
    CHECK(group["file"].text() == program());
    CHECK(group["line"].integer() == line_of(program(), "# the site"));
    CHECK(!group["net"].flag());
    CHECK(objects(Dumps(ruby, "reuse-other", "on").diff(), "Fresh") == 3000);
    CHECK(objects(Dumps(ruby, "reuse-other", "off").diff(), "Fresh") == 3000);

    const Json untraced = Dumps(ruby, "reuse-same", "off").diff();
    const Json& net = untraced["groups"].where("type", "Old");
    CHECK(net["objects"].integer() == 1000);
    CHECK(net["net"].flag());
    CHECK(net["file"].is_null());
    CHECK_CONTAINS(net["holder"].text(), "Array in ");
    CHECK(has_caveat(untraced, "untraced"));
  }
}

TEST_CASE("a third dump keeps what stayed, and the records agree with the counts") {
  for (const Runtime& ruby : rubies()) {
    for (const std::string mode : {"off", "on", "compact"}) {
      INFO(ruby.version, " ", mode);
      const bool compacts = mode == "compact";
      const Dumps dumps(ruby, compacts ? "three-compact" : "three", compacts ? "on" : mode);
      const Json diff = biopsy_json(
          {"heap", "diff", dumps["a"], dumps["b"], dumps["c"], "--output-diff", dumps["out"]});
      CHECK(objects(diff, "Fresh") == 3000);
      CHECK(objects(diff, "Brief") == 0);
      int64_t records = 0;
      int64_t bytes = 0;
      const std::string text = read_file(dumps["out"]);
      for (const std::string_view line : split(text, '\n')) {
        ++records;
        bytes += Json::parse(std::string(line))["memsize"].integer();
      }
      CHECK(records == diff["objects"].integer());
      CHECK(bytes == diff["bytes"].integer());
    }
  }
}

TEST_CASE("garbage is marked as such") {
  for (const char* tracing : {"on", "off"}) {
    const Dumps dumps(rubies().front(), "garbage", tracing);
    const Json diff = dumps.diff();
    CHECK(diff["groups"].where("type", "Fresh")["unreachable"]["objects"].integer() == 0);
    // The machine stack may still point at a few.
    CHECK(diff["groups"].where("type", "Brief")["unreachable"]["objects"].integer() > 3990);
    CHECK(diff["groups"][0]["type"].text() == "Brief");
    const std::string text = biopsy({"heap", "diff", dumps["a"], dumps["b"], "-c", "1"}).out;
    CHECK_CONTAINS(text, "garbage");
    CHECK_CONTAINS(text, "Fresh");
    CHECK(!contains(text, "Brief"));
  }
}

TEST_CASE("collected garbage does not make the order look wrong") {
  const Dumps dumps(rubies().front(), "collected", "off");
  CHECK(!has_caveat(dumps.diff("a", "b"), "shrank"));
  CHECK(has_caveat(dumps.diff("b", "a"), "shrank"));
}

TEST_CASE("two forks disagree about their old objects") {
  const Json diff = Dumps(rubies().front(), "forks", "on").diff();
  CHECK(has_caveat(diff, "contradictory-traces"));
  CHECK(diff["method"].text() == "net");
  CHECK(objects(diff, "Fresh") == 3000);
}

TEST_CASE("dumps made with since:") {
  const Dumps dumps(rubies().front(), "since", "on");
  for (const char* a : {"a", "a-since"}) {
    for (const std::string b : {"b", "b-since"}) {
      INFO(a, " ", b);
      const Json diff = dumps.diff(a, b);
      CHECK(objects(diff, b == "b" ? "Fresh" : "OBJECT") == 3000);
      CHECK(diff["objects"].integer() < 3200);
      CHECK(diff["unreachable"].is_null() == (b != "b"));
    }
  }
}

TEST_CASE("dumps in the wrong order, or of two processes") {
  const Dumps dumps(rubies().front(), "reuse-other", "on");
  const Json backwards = dumps.diff("b", "a");
  CHECK(has_caveat(backwards, "wrong-order"));
  CHECK(backwards["method"].text() == "net");
  CHECK(has_caveat(Dumps(rubies().front(), "garbage", "off").diff("b", "a"), "shrank"));
  CHECK(dumps.diff("a", "a")["groups"].items().empty());

  const Dumps other(rubies().front(), "reuse-same", "on");
  const Json apart = biopsy_json({"heap", "diff", dumps["a"], other["b"]});
  CHECK(has_caveat(apart, "different-processes"));
  CHECK(objects(apart, "Old") == 1000);

  CHECK(biopsy({"heap", "diff", "-", "-"}).exit_code == 2);
  CHECK(biopsy({"heap", "diff", dumps["a"], dumps["b"], "--force", "--output-diff", dumps["a"]})
            .exit_code == 2);
}

TEST_CASE("a generation's sites, types and strings") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    const Dumps dumps(ruby, "generations", "on");
    const std::string generation(trim(dumps.outcome.out));
    const Json json = biopsy_json({"heap", "generations", dumps["a"], generation});
    CHECK(json["generations"][0]["generation"].is_null());
    CHECK(json["types"].where("type", "Fresh")["objects"].integer() == 3000);
    // A line's first run also allocates the interpreter's caches.
    CHECK(at_line(json["sites"], "# the site")["objects"].integer() / 20 == 3000 / 20);
    CHECK(at_line(json["sites"], "# the arrays")["references"].integer() / 50 == 300 / 50);
    if (ruby.version == "2.7") continue;  // its dump misspells control characters
    CHECK(json["strings"][0]["value"].text() == "<script>\"|\x1b[31m");
    CHECK(at_line(json["strings"][0]["sites"], "# the strings")["objects"].integer() == 400);

    const Outcome text = biopsy({"heap", "generations", dumps["a"], "all", "--lines", "2"});
    CHECK_CONTAINS(text.out, "<script>\"|\\x1b[31m");
    CHECK_CONTAINS(text.out, "…");
    CHECK_CONTAINS(biopsy({"heap", "generations", dumps["a"], "9999"}).err, "generation 9999");
  }
}

TEST_CASE("the generations of a running process") {
  const Scratch folder;
  Process ruby({"/usr/bin/ruby", "--disable-gems", program(), folder.path(), "running", "on"});
  ruby.wait_for("ready");
  const Json json = biopsy_json({"heap", "generations", "all", "-p", ruby.pid_text()});
  CHECK(json["types"].where("type", "Fresh")["objects"].integer() == 3000);
  CHECK(at_line(json["sites"], "# the site")["objects"].integer() / 20 == 3000 / 20);
  CHECK(ruby.finish("\n").exit_code == 0);
}

TEST_CASE("a kept heap shows as much of a string as a file does") {
  const Scratch folder;
  const std::string rest = R"(", "type":"STRING", "bytesize":100, "value":")" +
                           std::string(100, 'x') + "\", \"memsize\":141}\n";
  const std::string dump =
      folder.write("a.json", R"({"address":"0x10)" + rest + R"({"address":"0x20)" + rest);
  const std::string shown = '"' + std::string(80, 'x') + "…\"";
  CHECK_CONTAINS(biopsy({"heap", "generations", dump, "all"}).out, shown);
  CHECK_CONTAINS(biopsy({"heap", "explore", dump}, "generations all\n").out, shown);
}

TEST_CASE("an untraced heap says how to trace") {
  const Dumps dumps(rubies().front(), "generations", "off");
  CHECK_CONTAINS(biopsy({"heap", "generations", dumps["a"]}).out, "tracing on alloc");
  CHECK_CONTAINS(biopsy({"heap", "generations", dumps["a"], "3"}).err, "tracing was off");
  CHECK(biopsy({"heap", "generations", dumps["a"], "newest"}).exit_code == 2);
}

TEST_CASE("names in a diff stay text") {
  const Scratch folder;
  const std::string type =
      R"({"address":"0x10", "type":"CLASS", "name":"<script>|\u001b[2J", "memsize":40})"
      "\n";
  const std::string a = folder.write("a.json", type);
  const std::string b = folder.write(
      "b.json", type + R"({"address":"0x20", "type":"OBJECT", "class":"0x10", "memsize":40})"
                       "\n");
  CHECK_CONTAINS(biopsy({"heap", "diff", a, b}).out, "<script>|\\x1b[2J");
  CHECK(!contains(biopsy({"heap", "diff", a, b, "--format", "markdown"}).out, "<script>|"));
  CHECK(objects(biopsy_json({"heap", "diff", a, b}), "<script>|\x1b[2J") == 1);
}

}  // namespace
}  // namespace biopsy::test
