#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "recording.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

// A String asks for its header, its bytes and a NUL.
constexpr int64_t kBytesOfTheStrings = 7 * 1000 * 1001 / 2 + 13 * 1000;

std::optional<CrystalBuild> allocator(const std::string& build_name) {
  const std::optional<CrystalBuild> build = crystal_build(build_name);
  return build ? std::optional(build->of("allocator")) : std::nullopt;
}

void check_logger(const Json& answer, const CrystalBuild& build) {
  const Charged strings = charged_to(answer, build.source(), "# the strings");
  CHECK(strings.allocations == 1000);
  CHECK(strings.bytes == kBytesOfTheStrings);
  CHECK(strings.live_allocations == 1000);
  CHECK(strings.live_bytes == kBytesOfTheStrings);
  CHECK(answer["sites"][0]["live_bytes"].integer() == kBytesOfTheStrings);

  // Only the array's last buffer is left.
  const Charged growth = charged_to(answer, build.source(), "# the growth");
  CHECK(growth.function.ends_with("log"));
  CHECK(growth.allocations > 5);
  CHECK(growth.live_allocations == 1);
  CHECK(growth.live_bytes >= 8 * 1000);
  CHECK(growth.live_bytes < growth.bytes);
}

TEST_CASE("--every charges the strings to their line, and the array's growth to log") {
  for (const char* name :
       {"1.6-default", "1.14-default", "1.21-default", "1.6-static", "1.21-release"}) {
    CAPTURE(name);
    const std::optional<CrystalBuild> build = allocator(name);
    if (!build) continue;
    Process program({build->program()});
    program.wait_for("ready");
    check_logger(track_while(program, "log", {"--every"}), *build);
    program.send("log\n");
    CHECK(program.finish().out == "done\n");
  }
}

TEST_CASE("a class method never has the mark of an instance's, even where its symbol is cut") {
  for (const char* name : {"1.6-default", "1.21-default"}) {
    CAPTURE(name);
    const std::optional<CrystalBuild> build = allocator(name);
    if (!build) continue;
    const Json answer = Json::parse(biopsy({"heap", "track", "--every", "--json", "--depth", "100",
                                            "--", build->program(), "log"})
                                        .out);
    std::set<std::string> functions;
    for (const Json& site : answer["sites"].items()) {
      for (const Json& frame : site["stack"].items()) {
        if (!frame["function"].is_null()) functions.insert(frame["function"].text());
      }
    }
    // pointer.cr has `def self.malloc`, and array.cr `def <<`. Whether symbols are cut is up to
    // the linker.
    const bool is_cut = !contains(run({"nm", build->program()}).out, "@Pointer(T)::malloc");
    CHECK(functions.contains(is_cut ? "Pointer(String):malloc" : "Pointer(String).malloc"));
    CHECK(functions.contains(is_cut ? "Array(String):<<" : "Array(String)#<<"));
    CHECK(functions.contains("Array(String).new"));
    CHECK(functions.contains("Logger.log"));
  }
}

TEST_CASE("a program that is started is recorded from its start to its exit") {
  for (const char* name : {"1.6-default", "1.6-static", "1.21-default"}) {
    CAPTURE(name);
    const std::optional<CrystalBuild> build = allocator(name);
    if (!build) continue;
    const Outcome outcome =
        biopsy({"heap", "track", "--every", "--json", "--", build->program(), "log"});
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
    CHECK_CONTAINS(outcome.err, "done\n");
    const Json answer = Json::parse(outcome.out);
    check_logger(answer, *build);
    CHECK(answer["exit_status"].integer() == 7);
  }
}

TEST_CASE("samples estimate what was allocated, and an address used again is not taken as alive") {
  const std::optional<CrystalBuild> build = allocator("1.6-default");
  if (!build) return;
  Process program({build->program()});
  program.wait_for("ready");
  const Json answer = track_while(program, "parcels", {});
  CHECK(answer["method"].text() == "samples");
  REQUIRE(answer["samples"].integer() > 100);

  // Six standard deviations, were the samples spread evenly and no more than a tenth as many.
  const auto near = [&](double expected, double share) {
    const double samples = share * answer["samples"].number() / 10;
    return doctest::Approx(expected).epsilon(std::min(0.6, 6 / std::sqrt(samples)));
  };
  const Charged kept = charged_to(answer, build->source(), "# the kept");
  const Charged dropped = charged_to(answer, build->source(), "# the dropped");
  CHECK(kept.allocations == near(200'000, 0.1));
  CHECK(dropped.allocations == near(1'800'000, 0.9));
  CHECK(kept.live_allocations == kept.allocations);
  CHECK(dropped.live_allocations < dropped.allocations / 50);
}

TEST_CASE("--depth, --skip, --min-bytes and --sort shape the rows") {
  const std::optional<CrystalBuild> build = allocator("1.6-default");
  if (!build) return;
  const auto track = [&](Words words) {
    words.insert(words.begin(), {"heap", "track", "--every", "--json"});
    words.insert(words.end(), {"--", build->program(), "log"});
    return Json::parse(biopsy(words).out)["sites"].items();
  };
  const std::vector<Json> whole = track({"--depth", "100"})[0]["stack"].items();
  REQUIRE(whole.size() > 6);
  CHECK(track({})[0]["stack"].items().size() == 5);

  const std::vector<Json> shortest = track({"--depth", "1"})[0]["stack"].items();
  CHECK(shortest.size() > 1);
  CHECK(shortest.back()["line"].integer() == line_of(build->source(), "# the strings"));

  CHECK(track({"--skip", "2"})[0]["stack"][0]["line"].integer() == whole[2]["line"].integer());
  CHECK(track({"--min-bytes", "1M"}).size() == 1);

  int64_t previous = INT64_MAX;
  for (const Json& site : track({"--sort", "allocations"})) {
    CHECK(site["allocations"].integer() <= previous);
    previous = site["allocations"].integer();
  }
}

TEST_CASE("the text, the Markdown table, the flame graph and pprof tell of the same strings") {
  const std::optional<CrystalBuild> build = allocator("1.6-default");
  if (!build) return;
  const Scratch scratch;
  Words words{"heap", "track", "--every"};
  for (const char* name : {"a.txt", "a.md", "a.svg", "a.folded", "a.pb.gz"}) {
    words.insert(words.end(), {"-o", scratch.path(name)});
  }
  words.insert(words.end(), {"--", build->program(), "log"});
  REQUIRE(biopsy(words).exit_code == 0);

  const std::string line =
      fmt::format("allocator.cr:{}", line_of(build->source(), "# the strings"));
  CHECK_CONTAINS(read_file(scratch.path("a.txt")), "Alive      3.4 MiB in 1,000 allocations\n");
  CHECK_CONTAINS(read_file(scratch.path("a.md")), "| Allocations | Total size |");
  CHECK_CONTAINS(read_file(scratch.path("a.md")), "| 1,000 | 3,516,500 | 1,000 | 3,516,500 |");
  CHECK_CONTAINS(read_file(scratch.path("a.svg")), line);
  CHECK_CONTAINS(read_file(scratch.path("a.folded")), fmt::format(" {}\n", kBytesOfTheStrings));

  const Outcome top = run({"go", "tool", "pprof", "-top", "-lines", "-unit=B",
                           "-sample_index=inuse_space", scratch.path("a.pb.gz")});
  REQUIRE_MESSAGE(top.exit_code == 0, top.err);
  const size_t row = top.out.find(line);
  REQUIRE_MESSAGE(row != std::string::npos, top.out);
  CHECK_CONTAINS(top.out, fmt::format("{}B", kBytesOfTheStrings));
}

TEST_CASE("both debuggers record while they let the program run") {
  const std::optional<CrystalBuild> build = allocator("1.6-default");
  if (!build) return;
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    Process program({build->program()});
    program.wait_for("ready");
    program.send("drip\n");
    program.wait_for("done");
    const Outcome outcome = run_in(debugger, program.pid(), "heap track -d 1s --every --json -q");
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
    const Charged kept = charged_to(Json::parse(outcome.out), build->source(), "# the kept");
    CHECK(kept.allocations > 0);
    CHECK(kept.live_allocations == kept.allocations);
    program.send("log\n");
    CHECK(program.read_line() == "done");
  }
}

TEST_CASE("a wrong --sort and too short a --timeout are refused") {
  Process ruby({"ruby", "-e", "puts :ready; $stdout.flush; gets"});
  ruby.wait_for("ready");
  CHECK(biopsy({"heap", "track", "-p", ruby.pid_text(), "--sort", "size"}).exit_code == 2);
  CHECK(biopsy({"heap", "track", "-p", ruby.pid_text(), "--timeout", "1"}).exit_code == 2);
}

}  // namespace
}  // namespace biopsy::test
