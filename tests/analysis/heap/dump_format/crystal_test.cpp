#include <doctest/doctest.h>

#include "base/text.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

struct Ledger : Process {
  Ledger() : Process({crystal_program("ledger")}) {
    wait_for("ready");
    wait_until_idle();
  }

  void ask(const std::string& line) {
    send(line + "\n");
    wait_for("done");
  }

  std::string dump(const std::string& name) const {
    biopsy_json({"heap", "dump", scratch.path(name), "-p", pid_text()});
    return scratch.path(name);
  }

  Scratch scratch;
};

std::string answer(Words words, const Words& source) {
  words.insert(words.begin() + 2, source.begin(), source.end());
  const Outcome outcome = biopsy(words);
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return outcome.out;
}

int64_t entries_in(const std::string& json) {
  return Json::parse(json)["types"].where("type", "Entry")["objects"].integer();
}

void check_refused(const Words& words, const std::string& cause) {
  const Outcome outcome = biopsy(words);
  CHECK(outcome.exit_code != 0);
  CHECK_CONTAINS(outcome.err, cause);
}

TEST_CASE("a live heap, its dumps and its core give the same answers") {
  const Ledger ledger;
  const Words live{"-p", ledger.pid_text()};
  const std::string core = ledger.write_core(ledger.scratch.path("core"));
  const std::string from_core = ledger.scratch.path("core.json.gz");
  CHECK(biopsy_json({"heap", "dump", from_core, "--core", core})["method"].text() == "core");
  const std::vector<Words> sources{{ledger.dump("live.json.zst")},
                                   {from_core},
                                   {"--core", core, "--exe", crystal_program("ledger")},
                                   {"-p", ledger.pid_text(), "--in-place"}};

  CHECK(entries_in(answer({"heap", "types", "--json"}, live)) == 500);
  const Json found = Json::parse(answer({"heap", "find", "-s", "entry 321", "--json"}, live));
  const std::string address = found["objects"][0]["address"].text();
  CHECK_CONTAINS(answer({"heap", "path", address}, live), "Ledger.@@entries");
  CHECK_CONTAINS(answer({"heap", "find", "-s", "long needle"}, live), "\"long long");
  for (const Words& command : {Words{"heap", "summary"},
                               {"heap", "summary", "--format", "folded"},
                               {"heap", "types", "--reachable"},
                               {"heap", "find", "-s", "newline \n é"},
                               {"heap", "find", "-s", "long needle"},
                               {"heap", "path", address},
                               {"heap", "graph", address}}) {
    const std::string expected = answer(command, live);
    for (const Words& source : sources) {
      INFO(command[1], " of ", source.back());
      CHECK(answer(command, source) == expected);
    }
  }
  CHECK_CONTAINS(biopsy({"heap", "explore", "--core", core}, address + "\n").out,
                 "Ledger.@@entries");

  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    const std::string file = ledger.scratch.path(name_of(debugger) + ".json");
    const std::vector<Outcome> attached =
        run_in_debugger(debugger, ledger.pid(), {"heap types --json -q", "heap dump " + file});
    CHECK(entries_in(attached[0].out) == 500);
    CHECK(entries_in(answer({"heap", "types", "--json"}, {file})) == 500);

    const std::string program = crystal_program("ledger");
    const Words load = debugger == Front::kGdb
                           ? Words{"file " + program, "core-file " + core}
                           : Words{"version", "target create " + program + " -c " + core};
    const std::vector<Outcome> said = run_in_debugger(
        debugger, 0, {load[0], load[1], "heap types --json -q", "heap path " + address});
    CHECK(entries_in(said[2].out) == 500);
    CHECK_CONTAINS(said[3].out, "Ledger.@@entries");
    CHECK(!contains(said[3].out, "Read the heap"));
  }
}

TEST_CASE("a streamed dump has the records of one that went through the graph") {
  Process program({crystal_program("oddments")});
  program.wait_for("ready");
  program.wait_until_idle();
  const auto dump = [&](Words options) {
    const Scratch scratch;
    options.insert(options.begin(), {"heap", "dump", scratch.path("a"), "-p", program.pid_text()});
    biopsy_json(options);
    std::string text = read_file(scratch.path("a"));
    const size_t time = text.find(R"(, "taken_at_ms":)");
    return text.erase(time, text.find('}', time) - time);
  };
  const auto check_same = [](const std::string& streamed, const std::string& in_place) {
    const auto ours = split(streamed, '\n');
    const auto theirs = split(in_place, '\n');
    REQUIRE(ours.size() == theirs.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      if (ours[i] != theirs[i]) FAIL(ours[i].substr(0, 500), "\n", theirs[i].substr(0, 500));
    }
  };

  const std::string whole = dump({});
  check_same(whole, dump({"--in-place"}));
  CHECK(contains(whole, R"("value":"item 79998")"));
  CHECK(contains(whole, R"("size":40000,)"));
  CHECK(contains(whole, R"("bytesize":100001, "value":")" + std::string(100'000, 'x')));

  const std::string redacted = dump({"--redact"});
  check_same(redacted, dump({"--redact", "--in-place"}));
  CHECK(!contains(redacted, "item 79998"));
}

TEST_CASE("a diff finds what stays among slots that are used again and again") {
  Ledger ledger;
  ledger.ask("churn");
  const std::string first = ledger.dump("a.json");
  ledger.ask("grow");
  const std::string second = ledger.dump("b.json");
  ledger.ask("grow");
  const std::string records = ledger.scratch.path("new.json");
  const Json diff =
      biopsy_json({"heap", "diff", first, second, ledger.dump("c.json"), "--output-diff", records});
  // A stale word on a stack may keep a passing entry or two.
  const int64_t entries = diff["groups"].where("type", "Entry")["objects"].integer();
  CHECK_CONTAINS(diff["groups"].where("type", "Entry")["holder"].text(), "Array(Entry)");
  CHECK(!contains(diff["groups"].where("type", "Entry")["holder"].text(), "buffer"));
  CHECK(entries >= 495);
  CHECK(entries <= 505);
  CHECK_CONTAINS(read_file(records), "\"entry 750\"");
  CHECK(!contains(read_file(records), "\"entry 250\""));
}

TEST_CASE("what does not apply to a runtime is refused with the reason") {
  const Ledger ledger;
  const std::string pid = ledger.pid_text();
  const std::string dump = ledger.dump("a.json");
  check_refused({"heap", "generations", dump}, "heap track");
  check_refused({"heap", "find", dump, "--file", "ledger.cr"}, "heap track");
  check_refused({"heap", "types", "-p", pid, "--gc"}, "listed as unreachable");
  check_refused({"heap", "dump", ledger.scratch.path("b.json"), "-p", pid, "--full"}, "as slack");
  check_refused({"heap", "types", dump, "--symbols", dump}, "already taken");
  check_refused({"heap", "types", dump, "--core", dump}, "more than one heap");
  CHECK(ledger.scratch.names().size() == 1);

  Process ruby({"ruby", "--disable-gems", "-e", "puts 'ready'; $stdout.flush; sleep"});
  ruby.wait_for("ready");
  check_refused({"heap", "types", "-p", ruby.pid_text(), "--symbols", dump},
                "is not an executable");
  const std::string of_ruby = ledger.scratch.path("ruby.json");
  biopsy_json({"heap", "dump", of_ruby, "-p", ruby.pid_text()});
  check_refused({"heap", "diff", dump, of_ruby}, "a Crystal heap, with");
  check_refused({"heap", "types", "--gc", "--core", ruby.write_core(ledger.scratch.path("core"))},
                "--gc is for a process");
}

}  // namespace
}  // namespace biopsy::test
