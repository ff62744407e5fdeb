#include <doctest/doctest.h>

#include "fixtures.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

std::string chain_of(const Json& answer) {
  std::string chain;
  for (const Json& step : answer["path"].items()) {
    chain += step[step["address"].is_null() ? "label" : "address"].text() + " ";
  }
  return chain;
}

TEST_CASE("find by type, origin and size") {
  const Sought sought;
  const auto count = [&](Words words) {
    words.insert(words.begin(), {"heap", "find", sought.dump});
    return biopsy_json(words)["objects"].items().size();
  };
  const int line = line_of(source_path("tests/programs/sought.rb"), "carts are made here");
  const int64_t generation = sought.facts["generation"].integer();
  CHECK(count({"-t", "Cart"}) == 7);
  CHECK(count({"-t", "Cart", "-c", "2"}) == 2);
  CHECK(count({"-t", "Cart", "--file", "programs/sought.rb:" + std::to_string(line)}) == 7);
  CHECK(count({"-t", "Cart", "--file", "ought.rb"}) == 0);
  CHECK(count({"-t", "Cart", "--line", std::to_string(line + 1)}) == 0);
  CHECK(count({"-t", "Cart", "-g", std::to_string(generation)}) == 7);
  CHECK(count({"-t", "Cart", "-g", std::to_string(generation + 1)}) == 0);
  CHECK(count({"-t", "Cart", "--min-size", "1k"}) == 0);
  CHECK(count({"--name", "Cart"}) == 1);
  CHECK_CONTAINS(biopsy({"heap", "find", sought.dump, "-t", "cart"}).out, "Similar: Cart");
}

TEST_CASE("a match deep in a long string is found from every kind of source") {
  const Sought sought;
  const std::string pid = sought.ruby.pid_text();
  const std::string line = "find -s xneedley --json\n";
  const Json live = biopsy_json({"heap", "find", "-s", "xneedley", "-p", pid});
  CHECK(live["pause_ms"].number() > 0);
  for (const Json& answer :
       {live, biopsy_json({"heap", "find", "-s", "xneedley", sought.dump}),
        biopsy_json({"heap", "find", "-s", "xneedley", "-"}, read_file(sought.dump)),
        Json::parse(biopsy({"heap", "explore", sought.dump}, line).out),
        Json::parse(biopsy({"heap", "explore", "-p", pid}, line).out)}) {
    CHECK(answer["objects"].find("address", sought.facts["long"].text()) != nullptr);
    CHECK(answer["not_searched"]["cut_strings"].integer() == 0);
    CHECK(answer["not_searched"]["strings_without_content"].integer() > 0);
  }

  Process explore({build_path("biopsy"), "heap", "explore", sought.dump});
  explore.send("find -t Cart\n");
  explore.wait_for("7 objects");
  sought.scratch.write("heap.json", "");
  CHECK_CONTAINS(explore.finish("find -s xneedley\n").out, "the file has changed");
}

TEST_CASE("a path prefers real roots, and shows what there is for garbage") {
  const std::string dump = root_line("machine_context", R"("0x30", "0x40")") +
                           root_line("vm", R"("0x10")") + object_line("0x10", R"("0x18", "0x20")") +
                           object_line("0x18", R"("0x20")") + object_line("0x20", R"("0x30")") +
                           object_line("0x30", "") + object_line("0x40", "") +
                           object_line("0x50", R"("0x60", "0x30")") + object_line("0x60", "") +
                           object_line("0x70", R"("0x80")") + object_line("0x80", R"("0x70")");
  const auto path = [&](const char* at) { return biopsy_json({"heap", "path", "-", at}, dump); };
  CHECK(chain_of(path("0x30")) == "0x30 0x20 0x10 vm ");
  CHECK(path("0x30")["referrers"].items().size() == 3);
  CHECK(chain_of(path("0x40")) == "0x40 machine_context ");
  CHECK(path("0x40")["conservative"].flag());
  CHECK(chain_of(path("0x60")) == "0x60 0x50 ");
  CHECK_FALSE(path("0x60")["reachable"].flag());
  CHECK(chain_of(path("0x70")) == "0x70 0x80 ");
  CHECK_CONTAINS(biopsy({"heap", "path", "-", "0x99"}, dump).err, "no object starts at 0x99");

  const auto drawn = [&](const char* depth) {
    return biopsy_json({"heap", "graph", "-", "0x30", "--depth", depth}, dump)["objects"];
  };
  CHECK(drawn("0").items().size() == 3);
  CHECK(drawn("1").items().size() == 4);
  CHECK(drawn("2").items().size() == 5);
}

TEST_CASE("names and strings stay text") {
  const std::string nasty = R"("<script>\"|\u001b[2J\\")";
  const std::string dump =
      root_line("vm", R"("0x10")") + R"({"address":"0x20", "type":"CLASS", "name":)" + nasty +
      "}\n" + R"({"address":"0x10", "type":"STRING", "class":"0x20", "value":)" + nasty + "}\n";
  const auto print = [&](const Words& command, const std::string& format) {
    Words words{"heap", command[0], "-", "--format", format};
    words.insert(words.end(), command.begin() + 1, command.end());
    const std::string out = biopsy(words, dump).out;
    CHECK_CONTAINS(out, "script");
    CHECK_FALSE(contains(out, "\x1b"));
    return out;
  };
  for (const Words& command : {Words{"find"}, Words{"path", "0x10"}, Words{"graph", "0x10"}}) {
    print(command, "text");
    CHECK_FALSE(contains(print(command, "json"), "<script>"));
    CHECK_FALSE(contains(print(command, "markdown"), "\"|"));
  }
  CHECK_CONTAINS(print({"graph", "0x10"}, "mermaid"), "#60;script#62;#34;#124;");
  const Outcome svg = run({"dot", "-Tsvg"}, print({"graph", "0x10"}, "dot"));
  CHECK_CONTAINS(svg.out, R"(>&lt;script&gt;&quot;|\x1b[2J\</text>)");
}

TEST_CASE("explore takes the heap once, and outlives mistakes") {
  const Sought sought;
  const Outcome outcome = biopsy(
      {"heap", "explore", "-p", sought.ruby.pid_text()},
      "bogus\n'\n0x1\nsummary -\nhelp\nsummary\n" + sought.facts["cart"].text() + "\nquit\nlate\n");
  CHECK(outcome.exit_code == 0);
  CHECK_CONTAINS(outcome.out, "Reachable:");
  CHECK_CONTAINS(outcome.out, sought.facts["carts"].text());
  CHECK_CONTAINS(outcome.err, "no command \"bogus\"");
  CHECK_CONTAINS(outcome.err, "paused for");
  CHECK(outcome.err.find("paused for") == outcome.err.rfind("paused for"));
  CHECK_FALSE(contains(outcome.err, "\"late\""));
}

TEST_CASE("a debugger keeps its process's heap until the process runs") {
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    const Sought sought;
    const std::string find = "heap find -t Cart";
    const auto outcomes =
        run_in_debugger(debugger, sought.ruby.pid(),
                        {"heap explore", "heap dump " + sought.scratch.path("again.json"), find,
                         "p (int) getpid()", find, find});
    CHECK_CONTAINS(outcomes[0].out, "until the process resumes");
    for (const int index : {2, 4, 5}) {
      CHECK_CONTAINS(outcomes[index].out, "7 objects");
      CHECK(contains(outcomes[index].out, "Read the heap") == (index == 4));
    }
  }
}

TEST_CASE("a debugger keeps a file until it changes") {
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    const Scratch scratch;
    // Without roots, so that each read gives a warning.
    const std::string file = scratch.write("a.json", object_line("0x10", ""));
    const std::string other = scratch.write("b.json", object_line("0x20", ""));
    const std::string shell = debugger == Front::kGdb ? "shell " : "platform shell ";
    const auto outcomes =
        run_in_debugger(debugger, 0,
                        {"heap find --last", "heap find " + file, "heap path " + file + " 0x10",
                         shell + "cp " + other + " " + file, "heap find --last"});
    CHECK_CONTAINS(outcomes[0].out, "no heap dump is loaded");
    CHECK_CONTAINS(outcomes[1].out, "warning");
    CHECK_CONTAINS(outcomes[2].out, "Root: unknown");
    CHECK_FALSE(contains(outcomes[2].out, "warning"));
    CHECK_CONTAINS(outcomes[4].out, "0x20");
  }
}

}  // namespace
}  // namespace biopsy::test
