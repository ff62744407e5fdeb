#include <doctest/doctest.h>

#include <chrono>
#include <filesystem>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "heap/dump_format/dump_reader.h"
#include "heap/leaks/fibers.h"
#include "support/command_lines.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/process.h"
#include "support/programs/crystal_programs.h"
#include "workflows/leaks/snapshots.h"

namespace biopsy::test {
namespace {

std::string ruby_source() {
  return source_path("tests/programs/leaky.rb");
}

Words ruby(const std::string& habit, const std::string& pace = "timed") {
  return {"/usr/bin/ruby", ruby_source(), habit, pace};
}

Words crystal(const std::string& habit) {
  return {crystal_program("leaky"), habit};
}

Words hunt_words(const std::string& pid) {
  return {build_path("biopsy"), "heap", "leaks",  "-p",        pid,    "-d",          "1500ms",
          "--snapshots",        "4",    "--json", "--fail-on", "leak", "--max-pause", "10s"};
}

// The hunts mostly wait, so they run side by side.
std::vector<Outcome> hunt_in_each(const std::vector<Words>& programs) {
  std::list<Process> targets;
  std::list<Process> hunts;
  for (const Words& program : programs) targets.emplace_back(program);
  for (Process& target : targets) target.wait_for("ready");
  for (const Process& target : targets) hunts.emplace_back(hunt_words(target.pid_text()));
  std::vector<Outcome> outcomes;
  for (Process& hunt : hunts) outcomes.push_back(hunt.finish());
  return outcomes;
}

// A dump after each of `steps`, in which the program works 100 times.
Words dumps_of(const std::string& habit, const Words& steps, const Scratch& scratch) {
  Process target(ruby(habit, "paced"));
  target.wait_for("ready");
  Words words{"heap", "leaks"};
  for (const std::string& step : steps) {
    target.send(step + "\n");
    target.wait_for("done");
    words.push_back(scratch.path(std::to_string(words.size()) + ".json"));
    biopsy_json({"heap", "dump", words.back(), "-p", target.pid_text(), "--max-pause", "10s"});
  }
  return words;
}

TEST_CASE("a stack that gains a stale word each time, and one large object once, is no suspect") {
  const Scratch scratch;
  Words words{"heap", "leaks"};
  const std::string stale[] = {R"("0x200")", R"("0x200","0x300")", R"("0x200","0x300","0x400")",
                               R"("0x200","0x300","0x400","0x500")"};
  for (const std::string& references : stale) {
    std::string dump = R"({"type":"ROOT","root":"fiber stacks","references":["0x100"]})"
                       "\n"
                       R"({"address":"0x100","type":"IMEMO","memsize":1000,"references":[)" +
                       references + "]}\n";
    for (const std::string address : {"0x200", "0x300", "0x400", "0x500"}) {
      dump += R"({"address":")" + address + R"(","type":"STRING","memsize":)" +
              (address == "0x400" ? "200000" : "40") + "}\n";
    }
    words.push_back(scratch.write(std::to_string(words.size()) + ".json", dump));
  }
  CHECK(biopsy_json(words)["suspects"].items().empty());
}

TEST_CASE("a string that gets longer is a suspect, but not passing strings that each are longer") {
  for (const bool is_same : {true, false}) {
    const Scratch scratch;
    Words words{"heap", "leaks"};
    for (int step = 1; step <= 3; ++step) {
      const std::string address = is_same ? "0x100" : "0x" + std::to_string(step * 100);
      const std::string size = std::to_string(300'000 + step * 9000);
      words.push_back(scratch.write(std::to_string(step) + ".json",
                                    R"({"type":"ROOT","root":"machine_context","references":[")" +
                                        address + "\"]}\n" + R"({"address":")" + address +
                                        R"(","type":"STRING","bytesize":)" + size +
                                        R"(,"memsize":)" + size + "}\n"));
    }
    CHECK(biopsy_json(words)["suspects"].items().size() == (is_same ? 1 : 0));
  }
}

TEST_CASE("each planted leak is the only suspect, under its name in the source") {
  struct Planted {
    Words program;
    std::string holder;
    std::string type;
  };
  const std::vector<Planted> leaks{{ruby("constant"), "Audit::TRAIL", "Entry"},
                                   {ruby("global"), "$cache", "Entry"},
                                   {ruby("class-level"), "Registry.@seen", "Entry"},
                                   {ruby("closure"), "recorded in a block at ", "Entry"},
                                   {ruby("thread-local"), "Thread.current[:log]", "Entry"},
                                   {ruby("subscribers"), "BUS.@subscribers", "Proc"},
                                   {ruby("memo"), "Prices.@memo", "Entry"},
                                   {ruby("fibers"), "Pool.@parked", "Fiber"},
                                   {crystal("class-variable"), "Logger.@@values", "Entry"},
                                   {crystal("constant"), "Store::SESSIONS", "Entry"}};
  std::vector<Words> programs;
  for (const Planted& leak : leaks) programs.push_back(leak.program);
  const std::vector<Outcome> outcomes = hunt_in_each(programs);
  for (size_t i = 0; i < leaks.size(); ++i) {
    INFO(leaks[i].holder, "\n", outcomes[i].out, outcomes[i].err);
    CHECK(outcomes[i].exit_code == 3);
    if (outcomes[i].exit_code != 3) continue;
    const Json said = Json::parse(outcomes[i].out);
    const Json& first = said["suspects"][0];
    CHECK(said["suspects"].items().size() == 1);
    CHECK(first["holder"].text().starts_with(leaks[i].holder));
    CHECK(first["type"].text() == leaks[i].type);
    CHECK(first["growth_entries"].integer() >= 20);
    CHECK(first["bytes_per_second"].number() > 0);
    REQUIRE(!first["path"].items().empty());
    CHECK(first["path"].items().back()["type"].text() == "ROOT");
  }
}

TEST_CASE("a snapshot that is dropped, as after Ctrl-C, leaves the others matched") {
  const Scratch scratch;
  const Words words = dumps_of("constant", {"work", "work", "work", "work"}, scratch);
  Monitor silent;
  Snapshots snapshots(silent);
  for (const std::string& dump : std::span(words).last(4)) {
    snapshots.add(std::make_shared<Heap>(dump_format::read_dump(dump, kLeakColumns, silent)),
                  std::chrono::seconds(snapshots.count()));
  }
  snapshots.drop_last_but_one();
  const std::vector<LeakSuspect> suspects = snapshots.suspects(Spacing::kTimed);
  REQUIRE(suspects.size() == 1);
  CHECK(suspects[0].name == "Audit::TRAIL");
  CHECK(suspects[0].growth_entries == 300);
}

TEST_CASE("classes that become ever more are charged to their namespace") {
  const Scratch scratch;
  const Json said = biopsy_json(dumps_of("classes", {"work", "work", "work"}, scratch));
  CHECK(said["suspects"][0]["holder"].text() == "classes defined in Audit");
  CHECK(said["suspects"][0]["growth_entries"].integer() == 200);
}

TEST_CASE("Crystal's parked fibers are one suspect, with their spawn site") {
  const Outcome outcome = hunt_in_each({crystal("fibers")}).front();
  INFO(outcome.out, outcome.err);
  REQUIRE(outcome.exit_code == 3);
  const Json said = Json::parse(outcome.out);
  REQUIRE(said["suspects"].items().size() == 1);
  const Json& suspect = said["suspects"][0];
  CHECK(suspect["holder"].text().ends_with("Fiber.@@fibers"));
  CHECK(suspect["new_fibers"][0]["line"].integer() == line_of(crystal_source("leaky"), "spawn {"));
  CHECK(suspect["new_fibers"][0]["fibers"].integer() >= 20);
}

TEST_CASE("fibers without a spawn site are counted by their names, whatever their numbers") {
  const auto kinds = count_kinds({{.name = "timer"}, {.name = "job 9"}, {.name = "job 10"}});
  REQUIRE(kinds.size() == 2);
  CHECK(kinds[0].count == 2);
  CHECK(kinds[0].example.name == "job 9");
}

TEST_CASE("healthy programs get no suspect, and their resident size is explained") {
  for (const Outcome& outcome :
       hunt_in_each({ruby("churn"), ruby("garbage"), ruby("replaced"), crystal("churn")})) {
    INFO(outcome.out, outcome.err);
    REQUIRE(outcome.exit_code == 0);
    const Json said = Json::parse(outcome.out);
    CHECK(said["suspects"].items().empty());
    CHECK(!said["unseen_workers"].flag());
    CHECK(said["resident"]["bytes"].integer() > said["snapshots"][3]["bytes"].integer());
  }
}

TEST_CASE("a bounded cache that has just filled is no suspect") {
  const Scratch scratch;
  const Outcome outcome = biopsy(dumps_of("filling", {"", "", ""}, scratch));
  CHECK(outcome.exit_code == 0);
  CHECK_CONTAINS(outcome.out, "No leak found");
}

TEST_CASE("dumps give exact growth and sites") {
  const Scratch scratch;
  Words words = dumps_of("constant", {"trace", "", ""}, scratch);
  const Json said = biopsy_json(words);
  REQUIRE(said["suspects"].items().size() == 1);
  const Json& suspect = said["suspects"][0];
  CHECK(suspect["holder"].text() == "Audit::TRAIL");
  CHECK(suspect["growth_entries"].integer() == 200);
  CHECK(suspect["growth_objects"].integer() == 400);
  CHECK(suspect["bytes_per_second"].is_null());
  CHECK(suspect["sites"][0]["line"].integer() == line_of(ruby_source(), "# allocates entries"));
  CHECK(suspect["sites"][0]["objects"].integer() == 600);

  std::swap(words[2], words[4]);
  CHECK_CONTAINS(biopsy(words).out, "Is the oldest named first?");
  words.pop_back();
  CHECK(biopsy(words).exit_code == 2);
}

TEST_CASE("a holder is followed while it is replaced, moves and outgrows its neighbour") {
  const Scratch scratch;
  const Json said = biopsy_json(dumps_of("nested", {"", "move", "move"}, scratch));
  REQUIRE(said["suspects"].items().size() == 1);
  CHECK(said["suspects"][0]["growth_entries"].integer() == 200);
  CHECK(said["suspects"][0]["path"][0]["label"].text() == "301 items");
}

// Dumps of a process whose $log gains so many entries before each.
Words dumps_after(const std::vector<int>& gains, const Scratch& scratch) {
  Process target({"/usr/bin/ruby", "--disable-gems", "-e", R"(
    $stdout.sync = true
    $log = []
    while (line = gets)
      line.to_i.times { $log << "x" * 100 }
      puts "done"
    end)"});
  Words dumps;
  for (const int entries : gains) {
    target.send(std::to_string(entries) + "\n");
    target.wait_for("done");
    dumps.push_back(scratch.path(target.pid_text() + "-" + std::to_string(dumps.size())));
    biopsy_json({"heap", "dump", dumps.back(), "-p", target.pid_text(), "--max-pause", "10s"});
  }
  return dumps;
}

// A dump that Ruby wrote by itself has only its file's time.
enum class Timed : bool { kByFile, kInside };

Json hunt_in(const Words& dumps, const std::vector<int>& seconds, Timed timed = Timed::kByFile) {
  const Scratch scratch;
  const auto now = std::filesystem::file_time_type::clock::now();
  Words command{"heap", "leaks"};
  for (size_t i = 0; i < dumps.size(); ++i) {
    std::string text = read_file(dumps[i]);
    const size_t key = text.find(R"(, "taken_at_ms":)");
    text.replace(
        key, text.find('}', key) - key,
        timed == Timed::kInside ? R"(, "taken_at_ms":)" + std::to_string(seconds[i] * 1000) : "");
    command.push_back(scratch.write(std::to_string(i) + ".json", text));
    if (timed == Timed::kInside) continue;
    std::filesystem::last_write_time(command.back(), now + std::chrono::seconds(seconds[i]));
  }
  return biopsy_json(command);
}

TEST_CASE("unevenly spaced dumps do not hide a leak, and a warm-up is still no suspect") {
  const Scratch scratch;
  const Words dumps = dumps_after({100, 1000, 10, 5000, 50, 1}, scratch);
  const auto some = [&](int from, int to) {
    return Words(dumps.begin() + from, dumps.begin() + to);
  };
  CHECK(hunt_in(some(0, 4), {0, 0, 0, 0})["suspects"][0]["growth_entries"].integer() == 6010);
  CHECK(hunt_in(some(1, 4), {0, 0, 0})["suspects"][0]["growth_entries"].integer() == 5010);

  // Only their times tell these apart.
  CHECK(
      hunt_in(some(2, 6), {0, 10'000, 10'100, 10'102}, Timed::kInside)["suspects"].items().size() ==
      1);
  CHECK(hunt_in(some(2, 6), {0, 10'000, 10'100, 10'102})["suspects"].items().size() == 1);
  const Json warming = hunt_in(some(2, 6), {0, 60, 120, 180});
  CHECK(warming["suspects"].items().empty());
  CHECK(warming["slowing"][0]["growth_entries"].integer() == 5051);
}

TEST_CASE("dumps of different processes are refused, and a pid is not taken for a dump") {
  const Scratch scratch;
  const Words dumps = dumps_after({100, 100}, scratch) + dumps_after({300}, scratch);
  check_refused(biopsy(Words{"heap", "leaks"} + dumps), "are of different processes");
  CHECK_CONTAINS(biopsy({"heap", "leaks", "9693"}).err, "give -p 9693");
}

TEST_CASE("a master points to its workers, whose suspects are added up") {
  Process master({"/usr/bin/ruby", "--disable-gems", "-e", R"(
    $stdout.sync = true
    2.times do
      fork do
        $log = Array.new(50) { "x" * 100 }
        puts "ready"
        loop { $log.concat(Array.new(20) { "x" * 100 }) && sleep(0.02) }
      end
    end
    sleep)"});
  master.wait_for("ready");
  master.wait_for("ready");
  const Words hunt{"heap",  "leaks",       "-p", master.pid_text(), "-d",
                   "600ms", "--snapshots", "3",  "--max-pause",     "10s"};
  CHECK_CONTAINS(biopsy(hunt).out, "Add --children");

  const Json said = biopsy_json(hunt + Words{"--children"});
  int64_t entries = 0;
  for (const Json& process : said["processes"].items()) {
    const Json* own = process["suspects"].find("holder", "$log");
    entries += own != nullptr ? (*own)["growth_entries"].integer() : 0;
  }
  const Json& merged = said["suspects"].where("holder", "$log");
  CHECK(merged["pids"].items().size() == 2);
  CHECK(merged["growth_entries"].integer() == entries);
}

TEST_CASE("--in-place has names too") {
  Process target(ruby("global"));
  target.wait_for("ready");
  const Json said = biopsy_json(
      {"heap", "leaks", "-p", target.pid_text(), "-d", "1s", "--snapshots", "3", "--in-place"});
  CHECK(said["suspects"][0]["holder"].text() == "$cache");
}

TEST_CASE("both debuggers let the process run between snapshots") {
  for (const Front debugger : kDebuggers) {
    Process target(ruby("global", "timed"));
    target.wait_for("ready");
    CHECK_CONTAINS(run_in(debugger, target.pid(), "heap leaks -d 1s --snapshots 3").out, "$cache");
  }
}

TEST_CASE("a leak in Rails is named in a worker of a Puma cluster") {
  if (run({"/usr/bin/ruby", "-e", "gem 'puma'; gem 'railties'; gem 'actionpack'"}).exit_code != 0) {
    skip("Puma and Rails are not installed; scripts/install-packages test installs them");
    return;
  }
  const Scratch scratch;
  Process cluster({"env", "SHOP_ROOT=" + scratch.path(), "/usr/bin/ruby", "-e",
                   "$stdout.sync = true; load Gem.bin_path('puma', 'puma')", "--", "-e",
                   "production", "-w", "2", "-t", "1:1", "--preload", "-b", "tcp://127.0.0.1:0",
                   source_path("tests/programs/leaky_shop.ru")});
  const std::string listening = "Listening on http://127.0.0.1:";
  std::string line;
  while (!contains(line, listening)) line = cluster.read_line();
  // One connection stays with one worker, which answers with its pid.
  Process visitor({"/usr/bin/ruby", "-rnet/http", "-e", R"ruby(
    Net::HTTP.start("127.0.0.1", ARGV[0].to_i, nil, keep_alive_timeout: 600) do |http|
      1.step do |id|
        worker = http.get("/visits/#{id}").body
        $stdout.syswrite "worker #{worker}\n" if id == 50
        sleep 0.01 if id > 50
      end
    end)ruby",
                   line.substr(line.find(listening) + listening.size())});
  const std::string worker = visitor.wait_for("worker ");
  CHECK(worker != cluster.pid_text());
  const Outcome outcome = run(hunt_words(worker));
  INFO(outcome.out, outcome.err);
  REQUIRE(outcome.exit_code == 3);
  CHECK(Json::parse(outcome.out)["suspects"][0]["holder"].text() == "VisitsController::HISTORY");
}

}  // namespace
}  // namespace biopsy::test
