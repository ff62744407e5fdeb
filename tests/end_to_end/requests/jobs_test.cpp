#include <map>

#include "base/duration.h"
#include "base/text.h"
#include "servers.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

double seconds_now() {
  return in_milliseconds(Clock::now().time_since_epoch()) / 1000;
}

struct Redis : Scratch, Process {
  Redis() : Process({"redis-server", "--port", "0", "--save", "", "--unixsocket", path("socket")}) {
    wait_until("Redis listens", [&] { return std::filesystem::exists(path("socket")); });
  }
};

struct Jobs : Served {
  explicit Jobs(const std::string& ruby)
      : sidekiq({ruby, source_path("tests/programs/jobs.rb"), redis.path("socket")}) {
    while (began.size() < 5) {
      const std::string line = sidekiq.wait_for("began ");
      began[line.substr(0, line.find(' '))] = std::stod(line.substr(line.find(' ')));
    }
    await([](const Json& answer) {
      return count_doing(answer, "deadlock") == 2 && count_doing(answer, "with no timeout") >= 2 &&
             count_doing(answer, "the pool") == 1;
    });
  }
  Words selection() const override { return {"-p", sidekiq.pid_text()}; }

  void check(const Json& answer) const {
    REQUIRE(answer["requests"].items().size() == 5);
    for (const auto& [id, time] : began)
      CHECK(answer["requests"].where("job_id", id)["kind"].text() == "job");
    const Json& charge = answer["requests"].where("name", "ChargeJob");
    CHECK(charge["arguments"][0].text() + charge["arguments"][1].text() == "IntegerHash");
    CHECK(charge["frame"]["line"].integer() ==
          line_of(source_path("tests/programs/jobs.rb"), "# the charge"));
    CHECK(answer["requests"].where("name", "SwapJob")["arguments"].items().size() == 2);
    const Json& pool = answer["pools"].where("name", "Billing::POOL");
    CHECK(pool["size"].integer() == 2);
    CHECK(pool["in_use"].integer() == 2);
    CHECK(pool["waiting"].integer() == 1);
    REQUIRE(pool["holders"].items().size() == 2);
    CHECK(answer["requests"].where("fiber", pool["holders"][0].text())["name"].text() ==
          "ChargeJob");
    CHECK(answer["deadlocks"].items().size() == 1);
    CHECK(answer["workers"][0]["busy"].integer() == 5);
    CHECK(answer["workers"][0]["size"].integer() == 6);
  }

  Redis redis;
  Process sidekiq;
  std::string silent = sidekiq.wait_for("silent ");
  std::map<std::string, double> began;
};

TEST_CASE(
    "Sidekiq's jobs have their classes, ids, ages and pools, and their arguments stay private") {
  for (const std::string& ruby : rubies_with_gems()) {
    INFO(ruby);
    const Jobs jobs(ruby);
    const double before = seconds_now();
    const Json answer = jobs.ask({"requests"});
    const double after = seconds_now();
    jobs.check(answer);
    CHECK(count_doing(answer, "waits for 127.0.0.1:" + jobs.silent + ", with no timeout") == 2);
    for (const Json& job : answer["requests"].items()) {
      const double began = jobs.began.at(job["job_id"].text());
      CHECK(job["age_ms"].number() / 1000 >= before - began);
      CHECK(job["age_ms"].number() / 1000 <= after - began + 1);
      CHECK_FALSE(job["age_is_least"].flag());
    }
    CHECK(answer["listeners"][0]["backlog"].integer() == 2);

    for (const Words& command : {Words{"requests"}, {"fibers", "--no-copy"}}) {
      const std::string text = jobs.run(command).out;
      CHECK_CONTAINS(text, "5 of 6 workers are blocked.");
      CHECK_CONTAINS(text, "The pool Billing::POOL is used up by 2 × ChargeJob.");
      CHECK_FALSE(contains(text + jobs.run(command + Words{"--json"}).out, kSecret));
    }
    CHECK_CONTAINS(jobs.run({"requests", "--values"}).out, kSecret);
    CHECK(jobs.run({"requests", "--fail-on", "age>1ms"}).exit_code == 3);
    CHECK(jobs.run({"requests", "--fail-on", "age>1h"}).exit_code == 0);
    CHECK(jobs.run({"requests", "--fail-on", "age>30"}).exit_code == 2);
  }
}

TEST_CASE("the jobs are found in both debuggers, in a core, by report and by watch") {
  const Jobs jobs("/usr/bin/ruby");
  for (const Front front : kDebuggers) {
    jobs.check(Json::parse(run_in(front, jobs.sidekiq.pid(), "requests --json").out));
  }
  const Scratch scratch;
  const Json in_core =
      biopsy_json({"requests", "--core", jobs.sidekiq.write_core(scratch.path("core"))});
  jobs.check(in_core);
  CHECK(in_core["requests"][0]["age_is_least"].flag());

  const Json report = jobs.ask({"report", "-d", "200ms", "-o", scratch.path("page.html")});
  const Json& finding = report["findings"].where("kind", "saturation");
  CHECK_CONTAINS(finding["summary"].text(), "5 of 6 workers are blocked.");
  CHECK_CONTAINS(finding["summary"].text(), "Billing::POOL is used up by 2 × ChargeJob");
  CHECK(finding["details"].items().size() == 5);
  CHECK_FALSE(contains(read_file(scratch.path("page.html")), kSecret));

  const Outcome watched =
      jobs.run({"watch", "-d", "50ms", "--no-fibers", "--json", "--when", "age>1ms", "--then",
                "requests", "--dir", scratch.path("evidence")});
  CHECK_CONTAINS(watched.err, "age>1ms, in ");
  const std::vector<std::string_view> lines = split(watched.out, '\n');
  CHECK(Json::parse(std::string(lines.at(0)))["oldest_request_ms"].number() > 1);
  jobs.check(Json::parse(read_file(Json::parse(std::string(lines.at(1)))["files"][0].text())));
}

TEST_CASE("all eight jobs of a wedged Sidekiq are named") {
  const auto file = shared_file("cases/wedged_sidekiq.rb");
  if (!file) return;
  Process silent({"/usr/bin/ruby", "-rsocket", "-e",
                  "s = TCPServer.new('127.0.0.1', 0); puts s.addr[1]; $stdout.flush; sleep"});
  const Redis redis;
  const Words settings{"env", "REDIS_URL=unix://" + redis.path("socket"),
                       "SILENT_PORT=" + silent.read_line()};
  output_of(settings + Words{"/usr/bin/ruby", *file});
  const Process sidekiq(settings + Words{"sidekiq", "-r", *file, "-c", "10"});
  Json answer;
  wait_until("they are wedged", [&] {
    const Outcome outcome =
        biopsy({"requests", "--json", "--max-pause", "10s", "-p", sidekiq.pid_text()});
    if (outcome.exit_code == 0) answer = Json::parse(outcome.out);
    return outcome.exit_code == 0 && count_doing(answer, "waits for") == 8 &&
           count_doing(answer, "deadlock") == 2;
  });
  CHECK(count_doing(answer, "the pool CRM, held by 2 × CrmSyncJob") == 3);
  CHECK(answer["pools"].where("name", "CRM")["holders"].items().size() == 2);
  CHECK_CONTAINS(answer["requests"].where("name", "WebhookJob")["doing"].text(), "with no timeout");
}

}  // namespace
}  // namespace biopsy::test
