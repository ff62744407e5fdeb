#include <algorithm>

#include "support/programs/scenes.h"

namespace biopsy::test {
namespace {

// "native malloc; objects String; ", with a plus where most of the growth is in no object.
std::string suspects_in(const Json& said) {
  Words suspects;
  for (const Json& each : said["suspects"].items()) {
    const bool is_native = each["kind"].text() == "native";
    const bool is_mostly_native = each["native_bytes"].number() > each["growth_bytes"].number() / 2;
    const bool has_stacks = each["kind"].text() == "fibers";
    suspects.push_back(has_stacks ? "fibers"
                                  : each["kind"].text() + " " + each["type"].text() +
                                        (is_mostly_native && !is_native ? "+" : ""));
  }
  std::ranges::sort(suspects);
  suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
  std::string text;
  for (const std::string& suspect : suspects) text += suspect + "; ";
  return text;
}

const Words kHunt{"heap", "leaks", "-d", "3s", "--snapshots", "4"};

TEST_CASE("each leak of a plain Ruby is found, and no healthy twin has one") {
  std::vector<Scene> scenes{
      {plain("leaks", "malloc"), "native malloc; "},
      {plain("leaks", "shared-memory"), "native mapped_files; "},
      {plain("leaks", "malloc-under-peaks"), "native malloc; "},
      {plain("leaks", "malloc-and-objects"), "native malloc; objects String; "},
      {plain("leaks", "wrappers"), "objects Zlib::Deflate+; "},
      {plain("leaks", "finalizers"), "objects Term; "},
      {plain("leaks", "fibers"), "fibers; "},
      {plain("leaks", "threads"), "fibers; "}};
  for (const char* scene :
       {"freed-malloc", "garbage", "slow-garbage", "closed-wrappers", "finalizers-that-run",
        "tempfiles", "bounded-cache", "bounded-native-pool", "peaks", "short-threads"}) {
    scenes.push_back({plain("leaks", scene), ""});
  }
  check_scenes(scenes, kHunt, suspects_in);
}

TEST_CASE("each leak in a framework is found, and no healthy twin has one") {
  if (!has_frameworks()) return;
  std::vector<Scene> scenes{
      {on("active_support", "subscribers"),
       "objects ActiveSupport::Notifications::Fanout::Subscribers::Timed; "},
      {on("active_support", "subscribed"), ""},
      {on("active_support", "cache"), "objects ActiveSupport::Cache::Entry; "},
      {on("active_support", "bounded-cache"), ""},
      {on("crystal", "leak"), "objects String; "},
      {on("crystal", "native-leak"), "native malloc; "},
      {on("crystal", "wrappers"), "objects Image+; "},
      {on("crystal", "fibers"), "fibers; "},
      {on("crystal", "freed"), ""},
      {on("crystal", "garbage"), ""}};
  for (const char* framework : {"puma", "sidekiq", "async"}) {
    scenes.insert(scenes.end(), {{on(framework, "leak"), "objects String; "},
                                 {on(framework, "native-leak"), "native malloc; "},
                                 {on(framework, "light"), ""}});
  }
  check_scenes(scenes, kHunt, suspects_in);
}

TEST_CASE("the outside cases of leaks, on each Ruby") {
  const auto cases = shared_file("cases/");
  if (!cases) return;
  std::vector<Scene> scenes;
  for (const Runtime& ruby : rubies()) {
    scenes.push_back({{ruby.executable, *cases + "finalizer_leak.rb"}, "objects Term; "});
    if (ruby.version == "2.7") continue;  // it has later syntax
    scenes.push_back({{ruby.executable, *cases + "native_leak.rb"}, "native malloc; "});
  }
  check_scenes(scenes, {"heap", "leaks", "-d", "2s", "--snapshots", "3"}, suspects_in, 0);
}

class Leaking : public Process {
 public:
  explicit Leaking(const Words& program) : Process(program) { wait_for("ready"); }
  Json ask(const Words& command) const {
    return biopsy_json(command + Words{"-p", pid_text(), "--max-pause", "10s"});
  }
};

TEST_CASE("on every Ruby, what finalizers hold is named with their block") {
  const std::string source = source_path("tests/programs/scenes/leaks.rb");
  const std::string block =
      source + ":" + std::to_string(line_of(source, "# closes over the value"));
  std::vector<Scene> scenes;
  for (const Runtime& ruby : rubies()) {
    scenes.push_back({plain("leaks", "finalizers", ruby.executable), "Term " + block});
    scenes.push_back({plain("leaks", "finalizers-that-run", ruby.executable), ""});
  }
  check_scenes(
      scenes, {"heap", "leaks", "-d", "1s", "--snapshots", "3"},
      [](const Json& said) {
        std::string text;
        for (const Json& each : said["suspects"].items()) {
          text += each["type"].text() + " " + (each["block"].is_null() ? "" : each["block"].text());
        }
        return text;
      },
      0);
}

TEST_CASE("a suspect costs what the kernel counts") {
  for (const Words& program :
       {plain("leaks", "malloc"), plain("leaks", "wrappers"), plain("leaks", "fibers"),
        plain("leaks", "threads"), on("crystal", "fibers")}) {
    const Leaking target(program);
    const Json said = target.ask({"heap", "leaks", "-d", "1500ms", "--snapshots", "3"});
    INFO(program.back());
    const double ratio =
        said["suspects"][0]["growth_bytes"].number() / said["resident"]["growth_bytes"].number();
    CHECK(ratio > 0.67);
    CHECK(ratio < 1.5);
  }
}

TEST_CASE("the tracer's table is not the program's growth") {
  for (const Runtime& ruby : {rubies().front(), rubies().back()}) {
    const Leaking target(plain("leaks", "many-objects", ruby.executable));
    target.ask({"tracing", "on"});
    const Json said = target.ask({"heap", "leaks", "-d", "1s", "--snapshots", "3"});
    CHECK(suspects_in(said) == "");
  }
}

TEST_CASE("report names what grows, though it is not the largest, and native growth too") {
  const Json objects = Leaking(plain("leaks", "beside-a-table")).ask({"report", "-d", "1s"});
  CHECK(objects["findings"][0]["details"][0].text().starts_with("Audit::TRAIL: "));
  CHECK_CONTAINS(objects["findings"].where("kind", "memory")["summary"].text(), "held by TABLE");

  const Json native = Leaking(plain("leaks", "malloc")).ask({"report", "-d", "1s"});
  CHECK(native["findings"][0]["alarming"].flag());
  CHECK(native["findings"][0]["details"][0].text().starts_with("Native leak: "));
  for (const char* own : {"Ractor", "Thread", "IMEMO"}) {
    CHECK(!contains(native["findings"].where("kind", "memory")["summary"].text(), own));
  }
}

}  // namespace
}  // namespace biopsy::test
