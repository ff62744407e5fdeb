#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <utility>

#include "attach/targets/ptrace_target.h"
#include "ruby/cpu_time/sample_usage.h"
#include "support/environment.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;

std::string source() {
  return source_path("tests/programs/cpu_shares.rb");
}

double ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

// A scene of cpu_shares.rb, once it has started.
class Scene : public Process {
 public:
  Scene(const Words& ruby, const Words& arguments)
      : Process(ruby + Words{"--disable-gems", source()} + arguments),
        ids_(Json::parse(wait_for("ready "))) {}

  const std::string& id_of(const std::string& name) const { return ids_[name].text(); }

  // Until there are so many samples, however long a loaded machine takes for them.
  Usage record(
      uint64_t samples, const std::function<void()>& on_start = [] {}) {
    PtraceTarget target(pid(), build_path("biopsy"));
    Monitor monitor;
    UsageMeter meter;
    const auto probe = ruby::sample_usage(target, "", monitor);
    on_start();
    const auto start = Clock::now();
    Duration last{};
    double squared_gaps = 0;
    const auto tick = [&] {
      const Duration now = Clock::now() - start;
      probe->look(meter, now);
      const Duration gap = now - std::exchange(last, now);
      if (gap > 4ms) squared_gaps += std::pow(ratio(gap, 1s), 2);
      const double noise = std::sqrt(squared_gaps * 2 / 9) / ratio(now, 1s);
      return meter.usage().observations < samples || (noise > most_noise_ && now < 20s);
    };
    target.run_with({.interval = 1ms, .jittered = true, .tick = tick}, 60s, monitor);
    return probe->finish(meter, Clock::now() - start, monitor);
  }

  // Each gap between looks falls on one fiber or the other by chance, so on a loaded machine this
  // goes on until the standard error that they give a share of two thirds is one point.
  Usage record_shares(uint64_t samples) {
    most_noise_ = 0.01;
    return record(samples);
  }

  const FiberUsage& find(const Usage& usage, const std::string& name) const {
    const Address id(std::stoull(id_of(name), nullptr, 16));
    const auto has_id = [&](const FiberUsage& fiber) { return fiber.id == id; };
    REQUIRE_MESSAGE(std::ranges::count_if(usage.fibers, has_id) == 1, name);
    return *std::ranges::find_if(usage.fibers, has_id);
  }

 private:
  Json ids_;
  double most_noise_ = 1;
};

template <typename Row>
Duration total(const std::vector<Row>& rows, Duration Row::*member) {
  Duration sum{};
  for (const Row& row : rows) sum += row.*member;
  return sum;
}

template <typename Row>
const Row& named(const std::vector<Row>& rows, const std::string& name) {
  const auto found = std::ranges::find_if(rows, [&](const Row& row) { return row.name == name; });
  REQUIRE_MESSAGE(found != rows.end(), name);
  return *found;
}

bool starts_at(const FiberUsage& fiber, int line) {
  return fiber.spawned_at && fiber.spawned_at->file == source() &&
         fiber.spawned_at->line == static_cast<uint32_t>(line);
}

void check_two_to_one(const Scene& scene, const Usage& usage) {
  const Duration all = total(usage.fibers, &FiberUsage::active);
  CHECK(std::abs(ratio(scene.find(usage, "heavy").active, all) - 2.0 / 3) < 0.03);
  CHECK(std::abs(ratio(scene.find(usage, "light").active, all) - 1.0 / 3) < 0.03);
  CHECK(ratio(scene.find(usage, "sleeper").active, all) < 0.03);
  CHECK(ratio(scene.find(usage, "io").active, all) < 0.03);
  CHECK(scene.find(usage, "io").name == "io: читач");
}

bool is_one_of(const Runtime& ruby, const std::set<std::string>& versions) {
  return versions.contains(ruby.version);
}

TEST_CASE("two fibers that work two to one") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Words words{ruby.executable};
    if (is_one_of(ruby, {"3.3", "4.0"})) words.emplace_back("--yjit");
    Scene scene(words, {"fibers"});
    const Usage usage = scene.record_shares(800);
    check_two_to_one(scene, usage);
    CHECK(usage.method == Usage::Method::kSamples);
    CHECK(starts_at(scene.find(usage, "heavy"), line_of(source(), "# the heavy fiber")));
    CHECK(starts_at(scene.find(usage, "light"), line_of(source(), "# the light fiber")));
    CHECK(named(usage.threads, "main").id == static_cast<uint64_t>(scene.pid()));
  }
}

TEST_CASE("two threads that work two to one, among many that sleep") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const bool is_m_to_n = is_one_of(ruby, {"3.4"});
    Scene scene({"env", is_m_to_n ? "RUBY_MN_THREADS=1" : "RUBY_MN_THREADS=0", ruby.executable},
                {"threads", "30"});
    const Usage usage = scene.record_shares(1200);
    check_two_to_one(scene, usage);
    CHECK(usage.threads.size() == 35);
    CHECK(std::filesystem::exists("/proc/" + scene.pid_text() + "/task/" +
                                  std::to_string(named(usage.threads, "heavy").id)));
  }
}

TEST_CASE("the shell and both debuggers give the same shares") {
  for (const Front front : kFronts) {
    INFO(name_of(front));
    const Scene scene({rubies().front().executable}, {"fibers"});
    double heavy = 0, light = 0, all = 0;
    const auto error = [&] {
      return std::max(std::abs(100 * heavy / all - 66.7), std::abs(100 * light / all - 33.3));
    };
    // A loaded machine allows few looks, so chance is given up to ten times as long to even out.
    while (all < 1200 || (error() >= 3 && all < 12'000)) {
      const Outcome outcome = run_in(front, scene.pid(), "tracing record -d 2s --json");
      REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);
      const Json report = Json::parse(outcome.out.substr(outcome.out.find('{')));
      CHECK(report["method"].text() == "samples");
      heavy += report["fibers"].where("id", scene.id_of("heavy"))["active_ms"].number();
      light += report["fibers"].where("id", scene.id_of("light"))["active_ms"].number();
      all += report["active_ms"].number();
    }
    CHECK_MESSAGE(error() < 3, heavy, " to ", light, " of ", all);
  }
}

TEST_CASE("the collector's time is no fiber's") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Usage usage = Scene({ruby.executable}, {"collector"}).record(150);
    CHECK(usage.knows_collector);
    CHECK(total(usage.threads, &ThreadUsage::collecting) >
          4 * total(usage.fibers, &FiberUsage::active));
  }
}

TEST_CASE("threads that sleep or wait for input are idle") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Usage usage = Scene({ruby.executable}, {"idle"}).record(150);
    CHECK(total(usage.threads, &ThreadUsage::idle) > 5 * total(usage.fibers, &FiberUsage::active));
    CHECK(total(usage.threads, &ThreadUsage::collecting) == Duration());
  }
}

TEST_CASE("a thread that wants the GVL is runnable") {
  for (const Runtime& ruby : rubies()) {
    if (!is_one_of(ruby, {"2.7", "4.0"})) continue;
    INFO(ruby.version);
    Scene scene({ruby.executable}, {"rivals"});
    // After its last line it needs the GVL once more, for which it waits as long as a rival does.
    wait_until("the main thread sleeps", [&] {
      const Json listing =
          biopsy_json({"fibers", "--no-copy", "--max-pause", "5s", "-p", scene.pid_text()});
      return listing["fibers"].where("name", "main")["stack"][0]["function"].text() ==
             "Kernel#sleep";
    });
    const Usage usage = scene.record(500);
    const FiberUsage& first = scene.find(usage, "first");
    const FiberUsage& second = scene.find(usage, "second");
    CHECK(ratio(first.runnable.value() + second.runnable.value(), first.active + second.active) >
          0.9);
    CHECK(named(usage.fibers, "main").runnable.value() < first.runnable.value());
  }
}

TEST_CASE("C code that computes without the GVL is active, and C code that is blocked is not") {
  for (const Runtime& ruby : rubies()) {
    if (!is_one_of(ruby, {"debian", "4.0"})) continue;
    INFO(ruby.version);
    if (ruby.version == "3.3-musl") continue;  // it is built without zlib
    Scene scene({ruby.executable}, {"native"});
    const auto used = [&] {
      Duration sum{};
      for (const auto& task :
           std::filesystem::directory_iterator("/proc/" + scene.pid_text() + "/task")) {
        sum += std::chrono::nanoseconds(std::stoll(read_file(task.path() / "schedstat")));
      }
      return sum;
    };
    Duration before{};
    const Usage usage = scene.record(500, [&] { before = used(); });
    const ThreadUsage& main = named(usage.threads, "main");
    const double seen = ratio(main.idle + main.in_fibers, usage.duration);
    CHECK(ratio(scene.find(usage, "deflater").active, used() - before) > 0.4 * seen);
    CHECK(scene.find(usage, "io").active * 5 < scene.find(usage, "deflater").active);
  }
}

TEST_CASE("Ractors run side by side") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;
    INFO(ruby.version);
    const Usage usage = Scene({ruby.executable}, {"ractors"}).record(200);
    const Duration receiver = named(usage.fibers, "receiver").active;
    for (const std::string name : {"busy 0", "busy 1"}) {
      const ThreadUsage& thread = named(usage.threads, name);
      CHECK(thread.in_fibers > thread.idle);
      CHECK(named(usage.fibers, name).active > 4 * receiver);
    }
  }
}

TEST_CASE("fibers and threads that end keep their sites, though their addresses are used again") {
  const int lines[] = {line_of(source(), "# the brief fiber"), line_of(source(), "# its twin"),
                       line_of(source(), "# the brief thread")};
  for (const Runtime& ruby : rubies()) {
    if (!is_one_of(ruby, {"2.7", "3.3", "4.0"})) continue;
    INFO(ruby.version);
    const Usage usage = Scene({ruby.executable}, {"brief"}).record(600);
    size_t placed = 0;
    for (const int line : lines) {
      const auto count = std::ranges::count_if(
          usage.fibers, [&](const FiberUsage& fiber) { return starts_at(fiber, line); });
      CHECK(count >= 8);
      placed += count;
    }
    CHECK(placed + 1 == usage.fibers.size());  // and the main thread
    std::set<Address> ids;
    for (const FiberUsage& fiber : usage.fibers) ids.insert(fiber.id);
    CHECK(ids.size() < usage.fibers.size());
  }
}

TEST_CASE("a target that exits midway still gives its result") {
  Scene scene({rubies().front().executable}, {"exits"});
  const Usage usage = scene.record(UINT64_MAX, [&] { scene.send("go\n"); });
  const FiberUsage& longest = *std::ranges::max_element(usage.fibers, {}, &FiberUsage::active);
  CHECK(starts_at(longest, line_of(source(), "# the last fiber")));
}

TEST_CASE("a gap between looks is charged to nobody") {
  Scene scene({rubies().front().executable}, {"rivals"});
  PtraceTarget target(scene.pid(), build_path("biopsy"));
  Monitor monitor;
  UsageMeter meter;
  const auto probe = ruby::sample_usage(target, "", monitor);
  Duration now{};
  wait_until("a thread to run", [&] {
    probe->look(meter, now += 1s);
    return total(meter.usage().fibers, &FiberUsage::active) > Duration();
  });
  const Usage usage = probe->finish(meter, now += 1s, monitor);
  CHECK(total(usage.fibers, &FiberUsage::active) * 100 < now);
  for (const FiberUsage& fiber : usage.fibers) CHECK(fiber.runnable.value() * 100 < now);
  CHECK_CONTAINS(usage.notes.at(0), "could not look");
}

}  // namespace
}  // namespace biopsy::test
