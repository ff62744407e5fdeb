#include <map>

#include "support/programs/scenes.h"

namespace biopsy::test {
namespace {

// "2 deadlock; 1 long io; "
std::string verdicts_in(const Json& said) {
  std::map<std::string, size_t> counts;
  for (const Json& fiber : said["fibers"].items()) {
    if (!fiber["stuck"].is_null()) ++counts[fiber["stuck"].text()];
  }
  for (const Json& wait : said["long_waits"].items()) {
    counts["long " + wait["kind"].text()] += wait["ids"].items().size();
  }
  std::string text;
  for (const auto& [verdict, count] : counts) text += std::to_string(count) + " " + verdict + "; ";
  return text;
}

const Words kLooks{"fibers", "-d", "700ms"};

std::vector<Scene> hangs_of(const Runtime& ruby) {
  std::vector<Scene> scenes;
  const auto add = [&](const std::string& scene, const std::string& fault) {
    scenes.push_back({plain("hangs", scene, ruby.executable), fault});
  };
  for (const char* scene :
       {"namesakes", "monitors", "require", "autoload", "require-and-mutex", "file-locks"}) {
    add(scene, "2 deadlock; ");
  }
  add("file-locks-of-two-processes", "1 blocked; ");
  // A mutex of Ruby 2.7 is its thread's, and its Fiddle always gives up the GVL.
  add("parked-owner", ruby.version == "2.7" ? "2 deadlock; " : "3 deadlock; ");
  if (ruby.version != "2.7") add("native-lock", "1 blocks-gvl; ");
  add("lock-held-in-a-wait", "3 blocked; ");
  add("endless-loop", "1 hogging; ");
  add("endless-loops", "3 hogging; ");
  add("endless-job", "1 hogging; ");
  add("lost-reply", "1 never-wakes; ");
  add("dead-upstream", "1 long io; ");
  add("full-queue", "1 long queue; ");
  for (const char* scene :
       {"varied-jobs", "equal-jobs", "idle-pool", "pool-that-takes-turns", "contended-lock",
        "lock-held-for-replies", "ordered-locks", "locks-with-timeouts", "shared-file-lock",
        "short-native-calls", "enumerator-with-a-lock", "read-with-a-timeout", "listener",
        "producer"}) {
    add(scene, "");
  }
  return scenes;
}

TEST_CASE("each hang of a plain Ruby gets its verdict, and no healthy twin gets one") {
  check_scenes(hangs_of(rubies().front()), kLooks, verdicts_in);
}

TEST_CASE("the same on the other Rubies") {
  const std::vector<Runtime> all = rubies();
  for (const Runtime& ruby : std::span(all).subspan(1)) {
    check_scenes(hangs_of(ruby), kLooks, verdicts_in, 0);
  }
}

TEST_CASE("each hang in a framework gets its verdict, and no healthy twin gets one") {
  if (!has_frameworks()) return;
  std::vector<Scene> scenes{{on("async", "deadlock"), "2 deadlock; "},
                            {on("async", "locking"), ""},
                            {on("active_support", "interlock"), "4 blocked; "},
                            {on("active_support", "reloading"), ""},
                            {on("crystal", "deadlock"), "2 deadlock; "},
                            {on("crystal", "lock-held-in-a-wait"), "2 blocked; "},
                            {on("crystal", "orphan-send"), "2 long channel; "},
                            {on("crystal", "locking"), ""},
                            {on("crystal", "pool"), ""}};
  for (const char* framework : {"puma", "sidekiq"}) {
    scenes.insert(scenes.end(), {{on(framework, "deadlock"), "2 deadlock; "},
                                 {on(framework, "endless-loop"), "1 hogging; "},
                                 {on(framework, "dead-upstream"), "2 long io; "},
                                 {on(framework, "busy"), ""},
                                 {on(framework, "locking"), ""},
                                 {on(framework, "idle"), ""}});
  }
  check_scenes(scenes, kLooks, verdicts_in);
}

TEST_CASE("the outside cases of hangs, on each Ruby that can run them") {
  const auto cases = shared_file("cases/");
  if (!cases || !has_frameworks()) return;
  std::vector<Scene> scenes{{{"/usr/bin/ruby", *cases + "interlock_deadlock.rb"}, "4 blocked; "}};
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;  // they have later syntax
    scenes.push_back({{ruby.executable, *cases + "busy_worker.rb"}, ""});
    scenes.push_back({{ruby.executable, *cases + "gvl_native_lock.rb"}, "1 blocks-gvl; "});
  }
  check_scenes(scenes, kLooks, verdicts_in, 0);
}

class Hung : public Process {
 public:
  explicit Hung(const std::string& scene) : Process(plain("hangs", scene) + Words{"/nowhere"}) {
    wait_for("ready");
  }
  Outcome ask(const Words& command) const {
    return biopsy(command + Words{"-p", pid_text(), "--max-pause", "10s"});
  }
};

TEST_CASE("a thread that is blocked with the GVL is named, and nothing waits for it") {
  const Hung program("native-lock");
  Json said;
  wait_until("the others wait for the GVL", [&] {
    said = Json::parse(program.ask({"fibers", "--json"}).out);
    const Json& wait = said["fibers"].where("name", "owner")["waits_on"];
    return !wait.is_null() && wait["kind"].text() == "gvl";
  });
  const Json& blocker = said["fibers"].where("name", "blocker");
  CHECK_CONTAINS(blocker["waits_on"]["detail"].text(), "pthread_mutex_lock");
  CHECK(said["fibers"].where("name", "owner")["waits_on"]["depends_on"].text() ==
        blocker["id"].text());
  CHECK(program.ask({"fibers"}).out.starts_with("1 may be blocked"));
  CHECK(program.ask({"fibers", "-d", "500ms", "--fail-on", "stuck"}).exit_code == 3);

  const Json report = Json::parse(program.ask({"report", "-d", "500ms", "--json"}).out);
  CHECK(report["findings"][0]["kind"].text() == "stuck");
  CHECK(report["processes"][0]["cpu_percent"].number() < 5);
  CHECK(report["findings"].find("kind", "memory"));
  CHECK_CONTAINS(program.ask({"doctor"}).out, "blocked in native code");
}

TEST_CASE("namesakes in a cycle have their ids") {
  const Hung program("namesakes");
  const Json cycle = Json::parse(program.ask({"fibers", "--json"}).out)["deadlocks"][0];
  CHECK_CONTAINS(program.ask({"fibers"}).out,
                 "Deadlock: worker " + cycle[0].text() + " → worker " + cycle[1].text());
}

TEST_CASE("a long wait is in the headline and first, but is no verdict") {
  const Hung program("dead-upstream");
  const Words looks{"fibers", "-d", "300ms", "--fail-on", "stuck"};
  const Outcome outcome = program.ask(looks);
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.out.starts_with("No fiber is sure to be stuck, but 1 stayed in one wait"));
  CHECK(Json::parse(program.ask(looks + Words{"--json"}).out)["fibers"][0]["name"].text() ==
        "client");
}

TEST_CASE("watch counts a fiber that can never wake, at every reading") {
  const Hung program("lost-reply");
  const std::string lines = program.ask({"watch", "-d", "2s", "--json"}).out;
  CHECK_CONTAINS(lines, R"("stuck_fibers":1)");
  CHECK_MESSAGE(!contains(lines, R"("stuck_fibers":0)"), lines);
}

TEST_CASE("watch gives no count of 0 while it has had too few looks at a hang") {
  for (const char* scene : {"endless-loop", "lock-held-in-a-wait"}) {
    const std::string lines = Hung(scene).ask({"watch", "-d", "1s", "--json"}).out;
    CHECK_CONTAINS(lines, R"("stuck_fibers":null)");
    CHECK_MESSAGE(!contains(lines, R"("stuck_fibers":0)"), lines);
  }
}

TEST_CASE("runs of library frames are folded, unless all are asked for") {
  if (!has_frameworks()) return;
  const Scratch scratch;
  Process program(on("sidekiq", "deadlock") + Words{scratch.path()});
  program.wait_for("ready");
  const Words stuck{"fibers", "--stuck", "-p", program.pid_text(), "--max-pause", "10s"};
  const std::string folded = biopsy(stuck).out;
  const std::string whole = biopsy(stuck + Words{"--all-frames"}).out;
  CHECK_CONTAINS(folded, " library frames\n");
  CHECK(!contains(folded, "Sidekiq::Processor#dispatch"));
  CHECK_CONTAINS(whole, "Sidekiq::Processor#dispatch");
}

TEST_CASE("a C frame without a symbol has its library and offset") {
  const std::string text = Hung("listener").ask({"fibers", "acceptor", "--native"}).out;
  CHECK_CONTAINS(text, "libruby-3.1.so.3.1.2+0x");
  CHECK_MESSAGE(!contains(text, " 0x0\n"), text);
}

}  // namespace
}  // namespace biopsy::test
