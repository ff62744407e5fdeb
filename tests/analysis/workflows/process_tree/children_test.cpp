#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

struct Pool : Process {
  explicit Pool(const std::string& mode = "steady")
      : Process({"ruby", source_path("tests/programs/pool.rb"), mode}) {
    for (int worker = 0; worker < 3; ++worker) odd_one += std::stoi(wait_for("worker "));
  }

  Words on_all(Words words) const {
    words.insert(words.end(), {"-p", pid_text(), "--children", "--max-pause", "5s"});
    return words;
  }

  void check_outlier(const Json& answer) const {
    CHECK(answer["processes"].items().size() == 4);
    for (const Json& process : answer["processes"].items()) {
      CHECK(process["error"].is_null());
      CHECK(process["outlier"].flag() == (process["pid"].integer() == odd_one));
    }
  }

  int odd_one = 0;
};

TEST_CASE("a pool's heaps are merged, and the large one is marked and shown") {
  const Pool pool;
  const Json answer = biopsy_json(pool.on_all({"heap", "types"}));
  pool.check_outlier(answer);
  CHECK(answer["types"].where("type", "Job")["objects"].integer() == 30'000);
  CHECK_CONTAINS(biopsy(pool.on_all({"heap", "summary"})).out,
                 "The outlier, process " + std::to_string(pool.odd_one));
  CHECK(biopsy(pool.on_all({"heap", "summary", "--format", "svg"})).exit_code == 2);
}

TEST_CASE("the worker with a deadlock is the outlier of a pool's fibers") {
  const Pool pool;
  const Outcome outcome = biopsy(pool.on_all({"fibers", "--json", "--fail-on", "stuck"}));
  CHECK(outcome.exit_code == 3);
  const Json answer = Json::parse(outcome.out);
  pool.check_outlier(answer);
  int64_t stuck = 0;
  for (const Json& site : answer["spawn_sites"].items()) stuck += site["stuck"].integer();
  CHECK(stuck == 2);
}

TEST_CASE("the worker that leaks is the outlier, and its holder is named") {
  const Pool pool("leak");
  const Json answer = biopsy_json(pool.on_all({"heap", "leaks", "-d", "1s", "--snapshots", "3"}));
  pool.check_outlier(answer);
  for (const Json& process : answer["processes"].items()) {
    if (process["outlier"].flag()) CHECK(process["suspects"][0]["holder"].text() == "$log");
  }
}

TEST_CASE("all workers are watched over one interval") {
  Process pool(
      {"ruby", "-e",
       "$stdout.sync = true; 3.times { fork { $log = {}; puts 'worker'; n = 0;"
       "loop { 50.times { $log[\"key-#{n += 1}\"] = 'y' * 1000 }; sleep 0.02 } } }; sleep"});
  for (int worker = 0; worker < 3; ++worker) pool.wait_for("worker");
  const Words on_all{"-p", pool.pid_text(), "--children", "--max-pause", "5s"};
  const Outcome outcome =
      biopsy(Words{"heap", "leaks", "-d", "1s", "--snapshots", "3", "--values", "--json"} + on_all);
  CHECK(outcome.err.find("Recording") == outcome.err.rfind("Recording"));
  const Json answer = Json::parse(outcome.out);
  CHECK(answer["suspects"].where("holder", "$log")["pids"].items().size() == 3);
  const Json& newest = answer["processes"][1]["suspects"][0]["newest"];
  REQUIRE(newest.items().size() == 5);
  CHECK(std::stoi(newest[4].text().substr(5)) == std::stoi(newest[0].text().substr(5)) + 4);

  const Outcome report = biopsy(Words{"report", "-d", "300ms", "--json"} + on_all);
  CHECK(report.err.find("Recording") == report.err.rfind("Recording"));
  CHECK(Json::parse(report.out)["processes"].items().size() == 4);
}

TEST_CASE("tracing is switched in every process of a pool") {
  const Pool pool;
  for (const std::string word : {"on", "off"}) {
    biopsy_json(pool.on_all({"tracing", word}));
    const Json answer = biopsy_json(pool.on_all({"tracing", "status"}));
    REQUIRE(answer["processes"].items().size() == 4);
    for (const Json& each : answer["processes"].items())
      CHECK(each["sections"].items().empty() == (word == "off"));
  }
}

TEST_CASE("each process gets a dump of its own, and a redacted one has the sizes but no strings") {
  const Pool pool;
  const Scratch scratch;
  biopsy_json(pool.on_all({"heap", "dump", scratch.path("heap.json"), "--redact"}));
  CHECK(scratch.names().size() == 4);

  const std::string pid = std::to_string(pool.odd_one);
  const std::string redacted = scratch.path("heap." + pid + ".json");
  const std::string whole = scratch.path("whole.json");
  biopsy_json({"heap", "dump", whole, "-p", pid, "--max-pause", "5s"});
  CHECK(contains(read_file(whole), "token-77"));
  CHECK(!contains(read_file(redacted), "token-77"));
  CHECK(!contains(read_file(redacted), "\"value\""));
  const Json without = biopsy_json({"heap", "types", redacted});
  const Json with = biopsy_json({"heap", "types", whole});
  CHECK(without["skipped_lines"].integer() == 0);
  CHECK(without["types"].where("type", "Job")["retained_bytes"].integer() ==
        with["types"].where("type", "Job")["retained_bytes"].integer());
}

TEST_CASE("a redacted Crystal dump has the sizes but no strings") {
  const std::optional<CrystalBuild> build = crystal_build("1.6-default");
  if (!build) return;
  Process program({build->of("allocator").program()});
  program.send("log\n");
  program.wait_for("done");
  const Scratch scratch;
  const auto dump = [&](const std::string& name, Words words) {
    words.insert(words.begin(), {"heap", "dump", scratch.path(name), "-p", program.pid_text()});
    words.insert(words.end(), {"--max-pause", "5s"});
    biopsy_json(words);
    return biopsy_json({"heap", "types", scratch.path(name)})["types"]
        .where("type", "String")["bytes"]
        .integer();
  };
  CHECK(dump("whole", {}) == dump("redacted", {"--redact"}));
  CHECK(contains(read_file(scratch.path("whole")), "crystalcrystal"));
  CHECK(!contains(read_file(scratch.path("redacted")), "crystalcrystal"));
  CHECK(!contains(read_file(scratch.path("redacted")), "value_hash"));
}

TEST_CASE("heap find searches each process, to the end of a long string") {
  const Pool pool;
  const Json jobs = biopsy_json(pool.on_all({"heap", "find", "--type", "Job", "-c", "2"}));
  CHECK(jobs["types"].where("type", "Job")["objects"].integer() == 30'000);
  for (const Json& process : jobs["processes"].items()) {
    const bool is_parent = process["pid"].integer() == pool.pid();
    CHECK(process["total"]["objects"].integer() == (is_parent ? 0 : 10'000));
    CHECK(process["objects"].items().size() == (is_parent ? 0 : 2));
  }
  const Words large{"heap", "find", "--min-size", "10M", "--string", std::string(5000, 'x')};
  pool.check_outlier(biopsy_json(pool.on_all(large)));
  CHECK_CONTAINS(biopsy(pool.on_all(large)).out, "Process " + pool.pid_text() + "\n");
}

TEST_CASE("heap generations adds up the sites of a pool") {
  const std::string source = source_path("tests/programs/pool.rb");
  Process pool({"ruby", "-robjspace", "-e", "ObjectSpace.trace_object_allocations_start", "-e",
                "load ARGV[0]", source});
  int odd_one = 0;
  for (int worker = 0; worker < 3; ++worker) odd_one += std::stoi(pool.wait_for("worker "));
  const Json answer = biopsy_json(
      {"heap", "generations", "all", "-p", pool.pid_text(), "--children", "--max-pause", "5s"});
  CHECK(answer["sites"][0]["line"].integer() == line_of(source, "$extra ="));
  CHECK(answer["sites"][1]["line"].is_null());  // what Ruby made before it traced
  CHECK(answer["sites"][2]["line"].integer() == line_of(source, "$jobs ="));
  CHECK(answer["sites"][2]["objects"].integer() >= 60'000);
  REQUIRE(answer["processes"].items().size() == 4);
  for (const Json& process : answer["processes"].items()) {
    CHECK(!process["generations"].items().empty());
    CHECK(process["outlier"].flag() == (process["pid"].integer() == odd_one));
  }
}

TEST_CASE("where --children cannot work, the refusal names the next step") {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"path", "0x10"}, "`heap find --children`"},
      {{"graph", "0x10"}, "`heap find --children`"},
      {{"explore"}, "`heap summary --children`"},
      {{"track"}, "`heap leaks --children`"},
      {{"diff", "a", "b"}, "`heap leaks -p PID --children`"},
      {{"find", "a"}, "Name the parent with -p"},
      {{"generations", "a", "all"}, "Name the parent with -p"},
      {{"leaks", "a", "b", "c"}, "Name the parent with -p"}};
  for (auto [words, next_step] : cases) {
    words.insert(words.begin(), "heap");
    words.emplace_back("--children");
    const Outcome outcome = biopsy(words);
    CHECK(outcome.exit_code == 2);
    CHECK_CONTAINS(outcome.err, next_step);
  }
}

}  // namespace
}  // namespace biopsy::test
