#include <doctest/doctest.h>

#include "attach/cli/shell.h"
#include "commands/cli/session.h"
#include "registry/registry.h"
#include "support/environment.h"
#include "support/process.h"
#include "toy_runtime.h"

namespace biopsy::test {
namespace {

class KeptOutput : public Shell {
 public:
  KeptOutput() : Shell(build_path("biopsy")) {}

  void print(Stream stream, std::string_view text) override {
    (stream == Stream::kResult ? out : err) += text;
  }

  std::string out, err;
};

class ToyProcess : public Process {
 public:
  ToyProcess() : Process({build_path("toy")}) { wait_for("ready"); }

  Outcome inspect(const Words& command) {
    KeptOutput shell;
    const ExitCode code = session_.run(shell, command + Words{"-p", pid_text(), "--json"});
    return {static_cast<int>(code), shell.out, shell.err};
  }

  Json answer(const Words& command) {
    const Outcome outcome = inspect(command);
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
    return Json::parse(outcome.out);
  }

 private:
  toy::Toy toy_;
  Session session_{known_runtimes().with(toy_)};  // its one line of registration
};

TEST_CASE("a new runtime gets fibers") {
  const Json fibers = ToyProcess().answer({"fibers"})["fibers"];
  CHECK(fibers.items().size() == 2);
  CHECK(fibers.where("name", "main")["state"].text() == "running");
  CHECK(fibers.where("name", "helper")["stack"][0]["function"].text() == "doze");
}

TEST_CASE("a new runtime gets heap summary, and dumps that open") {
  ToyProcess toy;
  const Scratch scratch;
  toy.answer({"heap", "dump", scratch.path("heap.json")});
  for (const Json& summary : {toy.answer({"heap", "summary"}),
                              biopsy_json({"heap", "summary", scratch.path("heap.json")})}) {
    CHECK(summary["by_type"].where("type", "Cell")["objects"].integer() == 100);
    CHECK(summary["top_retainers"][0]["type"].text() == "List");
  }
}

TEST_CASE("a new runtime gets heap leaks") {
  ToyProcess toy;
  CHECK(toy.answer({"heap", "leaks", "-d", "300ms"})["suspects"].items().empty());
  toy.send("\n");
  const Json suspects = toy.answer({"heap", "leaks", "-d", "2s"})["suspects"];
  REQUIRE(suspects.items().size() == 1);
  CHECK(suspects[0]["type"].text() == "Cell");
  CHECK(suspects[0]["path"][0]["type"].text() == "List");
}

TEST_CASE("a new runtime gets profile") {
  const Json report = ToyProcess().answer({"profile", "-d", "300ms"});
  CHECK(report["total"].number() > 0);
  CHECK(report["functions"].where("function", "hoard")["self"].number() ==
        report["total"].number());
}

TEST_CASE("what a runtime lacks is refused by name") {
  const Outcome outcome = ToyProcess().inspect({"heap", "track", "-d", "1s"});
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.err, "runs Toy, and biopsy cannot hook its allocations");
}

}  // namespace
}  // namespace biopsy::test
