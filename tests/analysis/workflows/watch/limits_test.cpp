#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "support/cgroup.h"
#include "support/programs/native.h"
#include "support/rounds.h"
#include "workflows/watch/limit_trends.h"
#include "workflows/watch/trigger.h"

namespace biopsy::test {
namespace {

std::optional<double> rate_of(const std::vector<double>& each_second) {
  std::vector<TrendPoint> points;
  for (const double value : each_second)
    points.push_back({std::chrono::seconds(points.size()), value});
  const std::optional<Trend> trend = trend_of(points);
  return trend ? std::optional(trend->per_second) : std::nullopt;
}

TEST_CASE("a trend is steady growth, and not a step, a sawtooth or the past") {
  CHECK(rate_of({10, 30}) == std::nullopt);
  CHECK(rate_of({10, 30, 50}) == 20);
  CHECK(rate_of({5, 5, 5, 90, 90, 90}) == 0);
  CHECK(rate_of({5, 50, 5, 50, 5, 50, 5, 50}) == 0);
  CHECK(rate_of({10, 20, 30, 40, 50, 60, 70, 80, 8}) == 0);
  std::vector<double> sudden(200, 7);
  for (int second = 1; second <= 6; ++second) sudden.push_back(7 + 10 * second);
  CHECK(rate_of(sudden) == 10);
  std::vector<double> stairs;
  for (int second = 0; second < 300; ++second) stairs.push_back(second - second % 20);
  CHECK(*rate_of(stairs) == within(0.1, 1));
}

TEST_CASE("a forecast fires only once its trend has lasted for a quarter of it") {
  Trigger trigger("oom<2m", {});
  Vitals vitals{.pid = 1,
                .foresight = LimitOutlook{.steady_for = std::chrono::seconds(2)}.foresight()};
  vitals[Gauge::kTimeToOom] = 33'000;
  CHECK(trigger.check(Reading(1, {vitals}), Clock::now()) == std::nullopt);
  vitals[Gauge::kTimeToOom] = 7'000;
  CHECK(trigger.check(Reading(1, {vitals}), Clock::now()) == 1);
}

// The files of a folder, by how their names end.
std::string file_in(const Scratch& folder, const std::string& ending) {
  Words names = folder.names();
  std::ranges::sort(names);
  std::erase_if(names, [&](const std::string& name) { return !name.ends_with(ending); });
  REQUIRE_MESSAGE(!names.empty(), ending);
  return folder.path(names.back());
}

std::vector<Json> lines_of(const std::string& text) {
  std::vector<Json> lines;
  for (const std::string_view line : split(text, '\n'))
    lines.push_back(Json::parse(std::string(line)));
  return lines;
}

struct Doomed {
  Doomed(const Cgroup& group, int mebibytes_a_second)
      : program(group.enter() + Words{"/usr/bin/ruby", source_path("tests/programs/doomed.rb"),
                                      std::to_string(mebibytes_a_second)}) {
    program.wait_for("ready");
  }

  // Gives the MiB that it had leaked when it was killed.
  double run() {
    const Outcome outcome = program.finish("go\n");
    CHECK(outcome.exit_code == 128 + SIGKILL);
    return std::stod(std::string(split(outcome.out, '\n').back()));
  }

  Process program;
};

TEST_CASE("a Ruby on its way to the OOM kill leaves evidence, and is not hurried") {
  const Cgroup group("memory");
  if (!group) return;
  REQUIRE(group.limit_memory(400 << 20));
  const double alone = Doomed(group, 200).run();
  for (int round = 0; round < rounds("BIOPSY_SOAK_OOMS", 1); ++round) {
    const Scratch folder;
    Doomed doomed(group, 20);
    // Where the whole cgroup is killed, only a watch from outside can tell.
    const bool is_inside = !group.is_version_2() && round % 2 == 0;
    Process watch((is_inside ? group.enter() : Words()) +
                  Words{build_path("biopsy"), "watch", "-p", doomed.program.pid_text(), "--when",
                        "oom<2m", "--dir", folder.path(), "--json", "--max-pause", "10s"});
    watch.read_line();
    const double watched = doomed.run();
    MESSAGE("killed after ", watched, " MiB, and alone after ", alone);
    CHECK(watched > alone - 20);

    const Outcome outcome = watch.finish();
    INFO(outcome.err);
    CHECK(outcome.exit_code == 0);
    CHECK_CONTAINS(outcome.err, "it was OOM-killed");
    const Json exit = lines_of(outcome.out).back();
    CHECK(exit["oom_killed"].text() == "yes");
    CHECK(lines_of(read_file(exit["files"][0].text())).back()["kind"].text() == "exit");
    const Json leaks = Json::parse(read_file(file_in(folder, "leaks.json")));
    CHECK(leaks["suspects"][0]["holder"].text() == "Archive::PAGES");
    CHECK_FALSE(
        contains(output_of({"zstd", "-dc", file_in(folder, "heap.json.zst")}), "secret secret"));
  }
}

TEST_CASE("where a dump does not fit, what does is saved") {
  const Cgroup group("memory");
  if (!group) return;
  Native program(group.enter() + native_ruby());
  program.call("leak_buffer " + std::to_string(200 << 20));
  REQUIRE(group.limit_memory(240 << 20));
  const Scratch folder;
  const Outcome outcome = run(
      group.enter() + Words{build_path("biopsy"), "watch", "-p", program.pid_text(), "-d", "100ms",
                            "--when", "memory>80%", "--then", "dump", "--dir", folder.path()});
  CHECK_CONTAINS(outcome.err, "no dump of process");
  CHECK_FALSE(contains(outcome.err, "--in-place"));
  CHECK(Json::parse(read_file(file_in(folder, "malloc.json")))["in_use_bytes"].number() >
        200 << 20);
  CHECK_CONTAINS(read_file(file_in(folder, "fibers.json")), "native.rb");
  CHECK_CONTAINS(read_file(file_in(folder, "requests.json")), "requests");
  const Json memory =
      lines_of(read_file(file_in(folder, "trend.jsonl")))[0]["limits"].where("name", "memory");
  CHECK(memory["limit"].integer() == 240 << 20);
  CHECK(group.oom_kills() == 0);
}

TEST_CASE("a death that is not for memory is told as what it was") {
  for (const auto& [signal, name] :
       {std::pair(SIGKILL, "SIGKILL"), std::pair(SIGXCPU, "SIGXCPU")}) {
    const Scratch folder;
    Native program(Words{"prlimit", "--core=0"} + native_ruby());
    Process watch({build_path("biopsy"), "watch", "-p", program.pid_text(), "--json", "--no-fibers",
                   "--dir", folder.path()});
    watch.read_line();
    kill(program.pid(), signal);
    const Outcome outcome = watch.finish();
    CHECK_CONTAINS(outcome.err, std::string("has exited: it was killed by ") + name);
    CHECK(lines_of(outcome.out).back()["oom_killed"].text() == "no");
  }
}

TEST_CASE("a report gives each limit, and the time left of one that nears") {
  const Cgroup tasks("pids");
  const Cgroup cpu("cpu");
  if (!tasks || !cpu) return;
  REQUIRE(tasks.set("pids.max", "300"));
  Process program(tasks.enter() + cpu.enter() +
                  Words{"prlimit", "--nofile=2000", "/usr/bin/ruby", "--disable-gems", "-r",
                        build_path("native_work.so"), "-e", R"(
    FILES = Array.new(500) { File.open("/dev/null") }
    map_apart(1000)
    $stdout.syswrite "ready\n"
    clock = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
    began = clock.call
    loop { FILES << File.open("/dev/null") if FILES.size < 500 + (clock.call - began) * 20 })"});
  program.wait_for("ready");
  REQUIRE(cpu.set(cpu.is_version_2() ? "cpu.max" : "cpu.cfs_quota_us", "20000"));
  const Json report =
      biopsy_json({"report", "-p", program.pid_text(), "-d", "2s", "--max-pause", "10s"});
  const Json& limits = report["limits"];
  const std::string maps = read_file("/proc/" + program.pid_text() + "/maps");
  CHECK(limits.where("name", "mappings")["used"].number() ==
        within(0.01, static_cast<double>(std::ranges::count(maps, '\n'))));
  CHECK(limits.where("name", "mappings")["limit"].number() ==
        std::stod(read_file("/proc/sys/vm/max_map_count")));
  CHECK(limits.where("name", "tasks")["limit"].integer() == 300);
  const Json& files = limits.where("name", "descriptors");
  CHECK(files["limit"].integer() == 2000);
  CHECK(files["left_ms"].number() == within(0.3, (2000 - files["used"].number()) * 50));
  const Json& throttled = limits.where("name", "cpu");
  CHECK(throttled["used"].number() > throttled["limit"].number() / 2);
  CHECK(report["findings"].where("kind", "limits")["alarming"].flag());
}

}  // namespace
}  // namespace biopsy::test
