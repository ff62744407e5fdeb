#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <set>
#include <sstream>

#include "base/text.h"
#include "support/command_lines.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"
#include "workflows/watch/trigger.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;

// tests/programs/vitals.rb or vitals.cr, and what it said of itself.
struct Subject {
  explicit Subject(const Words& words = {"ruby", source_path("tests/programs/vitals.rb")})
      : process(words) {
    std::istringstream(process.wait_for("ready ")) >> collections >> heap_bytes >> collector_ms;
  }

  void order(const std::string& word) {
    process.send(word + "\n");
    process.wait_for("ready ");
  }

  Words watch(const Words& more) const {
    return Words{build_path("biopsy"), "watch", "-p", process.pid_text(), "--interval", "50ms"} +
           more;
  }

  Process process;
  double collections = 0, heap_bytes = 0, collector_ms = 0;
};

// A UDP port of loopback that the kernel picks.
struct Listener {
  Listener() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t length = sizeof address;
    REQUIRE(bind(port.number(), reinterpret_cast<sockaddr*>(&address), length) == 0);
    REQUIRE(getsockname(port.number(), reinterpret_cast<sockaddr*>(&address), &length) == 0);
    name = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  // Checks the form of each line of one packet, and gives "VALUE|TYPE" by name.
  std::multimap<std::string, std::string> receive() const {
    pollfd event{port.number(), POLLIN, 0};
    REQUIRE(poll(&event, 1, 60'000) == 1);
    std::string packet(1 << 16, '\0');
    packet.resize(std::max<ssize_t>(0, recv(port.number(), packet.data(), packet.size(), 0)));
    std::multimap<std::string, std::string> metrics;
    for (const std::string_view line : split(packet, '\n')) {
      INFO(std::string(line));
      const size_t colon = line.find_first_not_of("abcdefghijklmnopqrstuvwxyzT0123456789_.");
      REQUIRE(line.substr(colon).starts_with(':'));
      const size_t bar = line.find_first_not_of("0123456789.", colon + 1);
      CHECK(bar > colon + 1);
      CHECK((line.substr(bar) == "|g" || line.substr(bar) == "|c" || line.substr(bar) == "|ms"));
      metrics.emplace(line.substr(0, colon), line.substr(colon + 1));
    }
    return metrics;
  }

  Descriptor port{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::string name;
};

Json next_line(Process& watch) {
  return Json::parse(watch.read_line());
}

// Fails at a trigger that comes first.
void await_reading(Process& watch, const std::function<bool(const Json&)>& is_wanted) {
  wait_until("a reading", [&] {
    const Json line = next_line(watch);
    REQUIRE(line["kind"].text() == "reading");
    return is_wanted(line);
  });
}

Json await_trigger(Process& watch) {
  Json line;
  wait_until("a trigger", [&] { return (line = next_line(watch))["kind"].text() == "trigger"; });
  return line;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Json check_figures(Subject& subject) {
  Process watch(subject.watch({"--json"}));
  const Json first = next_line(watch);
  CHECK(first["cpu_percent"].is_null());
  const Json reading = next_line(watch);
  CHECK(reading["gc_count"].number() == subject.collections);
  CHECK(reading["heap_bytes"].number() == doctest::Approx(subject.heap_bytes).epsilon(0.02));
  if (subject.collector_ms < 0) {
    CHECK(reading["gc_time_ms"].is_null());
  } else {
    CHECK(reading["gc_time_ms"].number() >= subject.collector_ms);
    CHECK(reading["gc_time_ms"].number() <= subject.collector_ms + 1);
  }
  double size = 0;
  double pages = 0;
  std::istringstream(read_file("/proc/" + subject.process.pid_text() + "/statm")) >> size >> pages;
  CHECK(reading["rss_bytes"].number() == doctest::Approx(pages * 4096).epsilon(0.1));
  CHECK(reading["cpu_percent"].number() < 50);
  CHECK(reading["stuck_fibers"].integer() == 0);

  subject.process.finish();
  const Outcome outcome = watch.finish();
  CHECK(outcome.exit_code == 0);
  CHECK_CONTAINS(outcome.err, "has exited");
  return reading;
}

TEST_CASE("the figures are those of Ruby's own GC.stat, until it exits") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Subject subject({ruby.executable, source_path("tests/programs/vitals.rb")});
    CHECK(check_figures(subject)["fibers"].integer() == 6);
  }
}

TEST_CASE("the figures are those of Crystal's own GC.stats") {
  Subject subject({crystal_program("vitals")});
  check_refused(run(subject.watch({"--time", "churn"})), "cannot time its calls");
  CHECK(check_figures(subject)["fibers"].integer() >= 4);
}

TEST_CASE("StatsD gets well-formed gauges, and the time of each call") {
  Subject subject;
  const Listener listener;
  Process watch(
      subject.watch({"--statsd", listener.name, "--prefix", "shop", "--time", "Till#total"}));
  const auto first = listener.receive();
  for (const char* name : {"shop.rss_bytes", "shop.heap_bytes", "shop.fibers", "shop.gc_count"}) {
    REQUIRE(first.count(name) == 1);
  }
  CHECK(std::stod(first.find("shop.gc_count")->second) == subject.collections);

  subject.process.send("call\n");
  int counted = 0;
  int timed = 0;
  wait_until("five calls", [&] {
    for (const auto& [name, value] : listener.receive()) {
      if (name == "shop.calls.Till_total") counted += std::stoi(value);
      if (name != "shop.time.Till_total") continue;
      CHECK(std::stod(value) >= 19);
      ++timed;
    }
    return counted >= 5;
  });
  CHECK(counted == 5);
  CHECK(timed == 5);
  const Outcome outcome = watch.interrupt();
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.out.empty());
  CHECK(outcome.err == "");
}

TEST_CASE("an absent listener costs one warning at most") {
  Subject subject;
  const std::string closed = Listener().name;
  Process watch(subject.watch({"--statsd", closed, "--json", "--no-fibers"}));
  for (int count = 0; count < 6; ++count) CHECK(next_line(watch)["pause_ms"].number() == 0);
  const Outcome outcome = watch.interrupt();
  CHECK(outcome.exit_code == 0);
  CHECK(occurrences(outcome.err, "\n") <= 1);
}

TEST_CASE("a trigger fires once, and again only after its condition has ended") {
  Subject subject;
  const Scratch folder;
  Process watch(subject.watch({"--json", "--when", "rss>150M", "--then", "dump", "--dir",
                               folder.path(), "--cooldown", "0"}));
  const auto is_small = [](const Json& line) { return line["rss_bytes"].number() < (100 << 20); };
  await_reading(watch, is_small);
  subject.order("grow");
  const Json firing = await_trigger(watch);
  CHECK(biopsy_json({"heap", "types", firing["files"][0].text()})["types"]
            .where("type", "Object")["objects"]
            .integer() >= 100'000);
  for (int count = 0; count < 5; ++count) CHECK(next_line(watch)["kind"].text() == "reading");
  subject.order("shrink");
  await_reading(watch, is_small);
  CHECK(folder.names().size() == 1);
  subject.order("grow");
  await_trigger(watch);
  CHECK(folder.names().size() == 2);
  CHECK(watch.interrupt().exit_code == 0);
}

TEST_CASE("a deadlock triggers, and an action that fails or finds no room is a warning") {
  Subject subject;
  subject.order("deadlock");
  const auto check_warned = [&](const Words& limit, const std::string& reason) {
    const Scratch folder;
    Process watch(subject.watch(Words{"--json", "--then", "dump", "--dir", folder.path()} + limit));
    const size_t saved = await_trigger(watch)["files"].items().size();
    const Json reading = next_line(watch);
    const Outcome outcome = watch.interrupt();
    CHECK(outcome.exit_code == 0);
    CHECK_CONTAINS(outcome.err, "warning: no dump");
    CHECK_CONTAINS(outcome.err, reason);
    // What needs no copy is saved in its place, unless the disk is what lacks.
    CHECK((saved == 0) == contains(reason, "--max-disk"));
    CHECK(folder.names().size() == saved);
    for (const std::string& name : folder.names()) CHECK_FALSE(contains(name, "heap"));
    return reading["stuck_fibers"];
  };
  CHECK(check_warned({"--when", "stuck", "--max-disk", "1k"}, "--max-disk").integer() == 2);
  CHECK(check_warned({"--when", "rss>1", "--max-pause", "1us"}, "--max-pause").is_null());
}

TEST_CASE("a condition must last, and waits out the cool-down") {
  Trigger trigger("cpu > 90% for 30s", 5min);
  const auto fires = [&](Duration time, std::optional<double> cpu) {
    Vitals vitals{.pid = 7};
    vitals[Gauge::kCpu] = cpu;
    return trigger.check(Reading(7, {vitals}), Clock::time_point(time)) == 7;
  };
  CHECK_FALSE(fires(0s, 95));
  CHECK_FALSE(fires(20s, 90));
  CHECK_FALSE(fires(30s, 95));
  CHECK(fires(60s, 95));
  CHECK_FALSE(fires(61s, 10));
  CHECK_FALSE(fires(62s, 95));
  CHECK_FALSE(fires(359s, 95));
  CHECK(fires(360s, 95));
  CHECK_FALSE(fires(1000s, std::nullopt));
  CHECK_FALSE(fires(1001s, 95));
  CHECK_FALSE(fires(2000s, 95));
}

TEST_CASE("--children has a row for each worker, their sum and the outlier") {
  Subject subject;
  subject.process.send("fork\n");
  int largest = 0;
  for (int count = 0; count < 3; ++count) largest = std::stoi(subject.process.wait_for("worker "));
  Process watch(subject.watch({"--json", "--children", "--no-fibers"}));
  const Json reading = next_line(watch);
  REQUIRE(reading["processes"].items().size() == 4);
  double sum = 0;
  for (const Json& each : reading["processes"].items()) {
    sum += each["rss_bytes"].number();
    if (each["pid"].integer() == subject.process.pid()) continue;
    CHECK(each["outlier"].flag() == (each["pid"].integer() == largest));
  }
  CHECK(reading["rss_bytes"].number() == sum);
  kill(largest, SIGKILL);
  await_reading(watch, [](const Json& line) { return line["processes"].items().size() == 3; });
  CHECK(watch.interrupt().exit_code == 0);
}

TEST_CASE("in a debugger it is `biopsy watch`, and `watch` stays the debugger's") {
  const Subject subject;
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    const auto outcomes = run_in_debugger(debugger, subject.process.pid(),
                                          {"biopsy watch -d 100ms --interval 50ms", "help watch"});
    CHECK(outcomes[0].exit_code == 0);
    CHECK_CONTAINS(outcomes[0].out, "gc-time");
    CHECK_CONTAINS(outcomes[0].out, " MiB");
    CHECK_CONTAINS(outcomes[1].out, "watchpoint");
  }
}

TEST_CASE("wrong usage of watch is refused before any process is opened") {
  for (const auto& [words, cause] : std::map<Words, std::string>{
           {{"--when", "rss"}, "not a condition"},
           {{"--when", "rss>lots"}, "not a condition"},
           {{"--when", "stuck for ever"}, "not a condition"},
           {{"--when", "stuck", "--no-fibers"}, "can never hold"},
           {{"--when", "stuck", "--then", "reboot"}, "requests, fibers, malloc, or evidence"},
           {{"--then", "dump"}, "goes with --when"},
           {{"--statsd", "8125"}, "HOST:PORT"},
           {{"--statsd", Listener().name, "--prefix", "a:1|c"}, "name of a metric"},
           {{"--interval", "0"}, "10ms or more"}}) {
    const Outcome outcome = biopsy(Words{"watch"} + words);
    CHECK(outcome.exit_code == 2);
    CHECK_CONTAINS(outcome.err, cause);
  }
}

TEST_CASE("each worker has a cool-down of its own") {
  Subject subject;
  subject.process.send("fork\n");
  std::set<int64_t> unfired{subject.process.pid()};
  for (int count = 0; count < 3; ++count)
    unfired.insert(std::stoi(subject.process.wait_for("worker ")));
  Process watch(subject.watch(
      {"--json", "--children", "--no-fibers", "--when", "rss>1", "--cooldown", "1h"}));
  while (!unfired.empty()) REQUIRE(unfired.erase(await_trigger(watch)["pid"].integer()) == 1);
  for (int count = 0; count < 3; ++count) CHECK(next_line(watch)["kind"].text() == "reading");
  CHECK(watch.interrupt().exit_code == 0);
}

TEST_CASE("--redact keeps strings out of the dump that a trigger takes") {
  const Subject subject;
  const auto dump_with = [&](const Words& more) {
    const Scratch folder;
    Process watch(subject.watch(Words{"--json", "--when", "rss>1", "--then", "dump", "--dir",
                                      folder.path(), "--max-pause", "5s"} +
                                more));
    const std::string file = await_trigger(watch)["files"][0].text();
    CHECK(occurrences(watch.interrupt().err, file) == 1);
    return run({"zstd", "-dc", file}).out;
  };
  CHECK(contains(dump_with({}), R"("value":"shrink")"));
  const std::string redacted = dump_with({"--redact"});
  CHECK(contains(redacted, R"("type":"STRING")"));
  CHECK(!contains(redacted, R"("value")"));
}

}  // namespace
}  // namespace biopsy::test
