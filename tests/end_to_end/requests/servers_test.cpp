#include "base/duration.h"
#include "rails.h"
#include "support/command_lines.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

struct Server : Served {
  explicit Server(const Words& words) : process(words) {}
  Words selection() const override { return {"-p", process.pid_text()}; }

  // One request that is answered, on a connection that then stays open, and one that never is.
  void check_stuck_request(const std::string& path) {
    Process idle({"/usr/bin/ruby", "-rnet/http", "-e",
                  ("Net::HTTP.start('127.0.0.1', ARGV[0]) { |s| s.get('/quick'); puts 'got'; "
                   "$stdout.flush; sleep }"),
                  port});
    idle.wait_for("got");
    const auto began = Clock::now();
    shoppers.get("once", port, path + "?token=" + kSecret);
    const Json answer = await([&](const Json& each) {
      return each["requests"].items().size() == 1 &&
             each["requests"].find("path", path) != nullptr &&
             each["requests"][0]["age_ms"].number() > 100;
    });
    const Json& request = answer["requests"][0];
    CHECK(request["method"].text() == "GET");
    CHECK_FALSE(request["age_is_least"].flag());
    CHECK(request["age_ms"].number() <
          in_milliseconds(Clock::now() - began) + 20);  // the kernel's tick
    CHECK(request["frame"]["user"].flag());
    CHECK_FALSE(contains(run({"requests"}).out, kSecret));
    CHECK_CONTAINS(run({"requests", "--values"}).out, "?token=" + kSecret);
  }

  Shoppers shoppers;
  Process process;
  std::string port = process.wait_for("port ");
};

TEST_CASE("a bare Rack application under Puma has its age from the socket") {
  Server puma({"/usr/bin/ruby", "-rpuma", "-rpuma/server", "-e",
               ("app = ->(e) { sleep if e['PATH_INFO'] != '/quick'; [200, {}, []] };"
                "s = Puma::Server.new(app); s.add_tcp_listener('127.0.0.1', 0);"
                "puts \"port #{s.connected_ports[0]}\"; $stdout.flush; s.run.join")});
  puma.check_stuck_request("/stuck");
}

TEST_CASE("Crystal's HTTP::Server has its requests listed") {
  for (const std::string name : {"1.6-default", "1.21-default", "1.21-release"}) {
    INFO(name);
    const auto build = crystal_build(name);
    if (build) Server({build->of("stuck_server").program()}).check_stuck_request("/stuck");
  }
}

TEST_CASE(
    "any server that passes an env is read, and an unknown age does not pass a health check") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Server server(
        {ruby.executable, "-e",
         ("class App; def call(e); puts 'port 0'; $stdout.flush; Fiber.new { sleep }.resume; end; "
          "end;"
          "App.new.call({'REQUEST_METHOD' => 'PUT', 'SCRIPT_NAME' => '/a', 'PATH_INFO' => "
          "'/b'})")});
    const Json answer =
        server.await([](const Json& each) { return count_doing(each, "sleeps") == 1; });
    CHECK(answer["requests"][0]["path"].text() == "/a/b");
    CHECK(answer["requests"][0]["name"].text() == "App#call");
    CHECK(answer["requests"][0]["age_is_least"].flag());
    CHECK(server.run({"requests", "--fail-on", "age>100ms"}).exit_code == 3);
  }
}

TEST_CASE("a health check fails where it cannot look, and a lone script's waits are not idle") {
  const Server script({"/usr/bin/ruby", "-rlogger", "-ractive_record", "-e",
                       ("ActiveRecord::Base.establish_connection(adapter: 'sqlite3', database: "
                        "':memory:', pool: 1, checkout_timeout: 600);"
                        "pool = ActiveRecord::Base.connection_pool; pool.checkout; puts 'port 0'; "
                        "$stdout.flush; pool.checkout")});
  const Json answer =
      script.await([](const Json& each) { return each["pools"][0]["waiting"].integer() == 1; });
  CHECK(answer["pools"][0]["in_use"].integer() == 1);
  check_refused(script.run({"requests", "--fail-on", "age>1h"}), "No known server");
  CHECK(script.ask({"profile", "--mode", "wall", "-d", "200ms"})["application"][0]["own"].number() >
        0);
}

TEST_CASE("an ActiveJob outside Sidekiq has its age from Rails 7's own event") {
  const auto ruby = installed("rails-debian-13/bin/ruby");
  if (!ruby) return;
  const Server script(
      {*ruby, "-ractive_job", "-e",
       ("ActiveJob::Base.logger = Logger.new(File::NULL); ActiveJob::Base.queue_adapter = :async;"
        "class NapJob < ActiveJob::Base; def perform(_) = (puts 'port 0'; $stdout.flush; sleep); "
        "end;"
        "NapJob.perform_later(1); sleep")});
  const Json job = script.await(
      [](const Json& each) { return count_doing(each, "sleeps") == 1; })["requests"][0];
  CHECK(job["name"].text() == "NapJob");
  CHECK(job["arguments"][0].text() == "Integer");
  CHECK_FALSE(job["age_is_least"].flag());
}

TEST_CASE("a worker that is used up shows its database pool and its backlog") {
  Storefront shop("/usr/bin/ruby", 1, 3);
  for (int request = 0; request < 3; ++request) shop.get("once", "/search?q=1");
  shop.await([](const Json& each) {
    return count_doing(each, "the pool ActiveRecord primary, held by 2 ×") == 1;
  });
  shop.get("once", "/health");
  const Json answer = shop.await([](const Json& each) {
    return each["listeners"][0]["backlog"].integer() + each["workers"][0]["queued"].integer() == 1;
  });
  CHECK(answer["listeners"][0]["address"].text() == "127.0.0.1:" + shop.port);
  CHECK_CONTAINS(shop.run({"requests"}).out, "3 of 3 workers are blocked.");
  CHECK(shop.ask({"report", "-d", "100ms"})["findings"]
            .where("kind", "saturation")["summary"]
            .text() == "In all processes, 3 of 3 workers are busy.");
  CHECK_CONTAINS(biopsy({"watch", "-d", "1s", "--interval", "50ms", "--no-fibers", "--when",
                         "age>1ms", "-p", shop.puma.pid_text()})
                     .err,
                 "add --children");
  check_refused(biopsy({"requests", "--fail-on", "age>1h", "-p", shop.puma.pid_text()}),
                "--children");
}

}  // namespace
}  // namespace biopsy::test
