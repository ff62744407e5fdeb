#include <algorithm>
#include <filesystem>

#include "commands.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

void check_program(const Words& words, const std::string& sleep = "left") {
  const Waiting program(words);
  const Json listing = program.ask({"fibers"});
  check_waits(listing, {{"left", "mutex deadlock"},
                        {"right", "mutex deadlock"},
                        {"orphan", "channel never-wakes"},
                        {"receiver", "channel receive, unbuffered"},
                        {"sender", "channel send, 1 of 1 item"},
                        {"sleeper", "sleep 16m"},
                        {"for ever", "sleep no time limit"},
                        {"reader", "io read fd " + program.pipe + ","},
                        {"selector", "select 1 channel, 16m"},
                        {"main", "sleep 33m"}});
  CHECK(wait_in_words(listing["fibers"].where("name", "sleeper")).ends_with(sleep));
  CHECK(program.ask({"heap", "types"})["types"].where("type", "Order")["objects"].integer() ==
        8000);
}

TEST_CASE("each event loop, and a static build on musl, says what each fiber waits for") {
  for (const Runtime& crystal : crystals()) {
    Words kinds{"default"};
    if (crystal.version == "1.21")
      kinds = {"musl", "libevent", "io_uring", "without_mt", "default"};
    if (tests_only_the_ends()) kinds.pop_back();
    for (const std::string& kind : kinds) {
      const CrystalBuild build{crystal.version, kind, crystal.executable, "waits"};
      INFO(build.name());
      check_program({build.program()}, kind == "io_uring" ? "in all" : "left");
    }
  }
}

// BIOPSY_CRYSTAL_LIBRARIES names a folder that has the src/ of some releases, each as 1.NN/.
TEST_CASE("so does each other release's standard library") {
  const char* folder = std::getenv("BIOPSY_CRYSTAL_LIBRARIES");
  const auto compiler = installed("crystal-1.14/bin/crystal");
  if (folder == nullptr || !compiler) {
    std::puts("SKIPPED: BIOPSY_CRYSTAL_LIBRARIES names no folder of standard libraries");
    return;
  }
  for (const auto& library : std::filesystem::directory_iterator(folder)) {
    const Scratch scratch;
    const std::string release = library.path().filename();
    const std::string wrapper = scratch.write(
        "crystal", replaced(read_file(*compiler), "export CRYSTAL_PATH=",
                            "export CRYSTAL_PATH=" + library.path().string() + " # "));
    std::filesystem::permissions(wrapper, std::filesystem::perms::owner_all);
    const CrystalBuild build{release + "-library", "default", wrapper, "waits"};
    INFO(release);
    check_program({build.program()});
  }
}

TEST_CASE("a debug file is found by build id, in the target's root or through debuginfod") {
  if (run({"unshare", "--mount", "true"}).exit_code != 0)
    return skip("this needs a mount namespace");
  const CrystalBuild build{"1.21", "libevent-stripped", crystals().back().executable, "waits"};
  const std::string notes = output_of({"readelf", "-n", build.program()});
  const size_t start = notes.find("Build ID: ") + 10;
  const std::string id = notes.substr(start, notes.find('\n', start) - start);
  const Scratch store;
  for (const std::string& place : {".build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug",
                                   "buildid/" + id + "/debuginfo"}) {
    std::filesystem::create_directories(std::filesystem::path(store.path(place)).parent_path());
    output_of({"objcopy", "--only-keep-debug", build.unstripped(), store.path(place)});
  }

  const auto has_lines = [&](const Waiting& program, const std::string& servers) {
    const Json listing = Json::parse(output_of(
        {"env", "DEBUGINFOD_URLS=" + servers, "DEBUGINFOD_CACHE_PATH=" + store.path("cache"),
         build_path("biopsy"), "fibers", "--json", "-p", program.pid_text()}));
    return text_or(listing["fibers"].where("name", "left")["spawned_at"]["file"]) == build.source();
  };
  const Waiting here({build.program()});
  CHECK(!has_lines(here, ""));
  CHECK(has_lines(here, "file://" + store.path()));
  const Words in_own_root{
      "unshare",    "--mount",      "sh", "-c", R"(mount --bind "$0" /usr/lib/debug && exec "$1")",
      store.path(), build.program()};
  CHECK(has_lines(Waiting(in_own_root), ""));
  check_program(in_own_root);
}

TEST_CASE("a release build takes names from its source, unless that has changed since") {
  const auto compiler = installed("crystal-1.14/bin/crystal");
  if (!compiler || tests_only_the_ends()) return;
  const CrystalBuild build{"1.14", "release", *compiler, "waits"};
  const auto names = [&](const std::string& executable) {
    const Json types = Waiting({executable}).ask({"heap", "types", "-c", "500"})["types"];
    std::string all;
    for (const Json& type : types.items()) {
      all += std::to_string(type["objects"].integer()) + " " + type["type"].text() + "\n";
    }
    return all;
  };
  CHECK_CONTAINS(names(build.program()), "8000 Order (type ");

  const Scratch scratch;
  std::filesystem::copy_file(build.program(), scratch.path("older"));
  output_of({"touch", "-d", "2001-01-01", scratch.path("older")});
  CHECK_CONTAINS(names(scratch.path("older")), "8000 type ");
}

TEST_CASE("the path to a fiber passes through no other fiber") {
  const Waiting program(
      {CrystalBuild{"1.21", "libevent", crystals().back().executable, "waits"}.program()});
  const std::string fiber = program.ask({"fibers"})["fibers"].where("name", "left")["id"].text();
  const Json path = program.ask({"heap", "path", fiber})["path"];
  const auto is_fiber = [](const Json& step) { return step["type"].text() == "Fiber"; };
  CHECK(std::ranges::count_if(path.items(), is_fiber) == 1);
}

TEST_CASE("in a static build, the collector's own variables hold nothing") {
  if (!installed("musl/link")) return;
  const Waiting program(
      {CrystalBuild{"1.21", "musl", crystals().back().executable, "waits"}.program()});
  const Scratch scratch;
  program.ask({"heap", "dump", scratch.path("heap.json")});
  const std::string dump = read_file(scratch.path("heap.json"));
  CHECK(contains(dump, R"("Shop::ORDERS")"));
  CHECK(!contains(dump, R"("GC_arrays")"));
}

TEST_CASE("timers are read by their own clock on a machine that has been suspended") {
  const Words suspended{"unshare", "--time", "--boottime", "500"};
  if (run(suspended + Words{"true"}).exit_code != 0) return skip("this needs a time namespace");
  for (const char* kind : {"libevent", "without_mt"}) {
    const CrystalBuild build{"1.21", kind, crystals().back().executable, "waits"};
    const Waiting program(suspended + Words{build.program()});
    const Json listing = Json::parse(output_of(
        suspended + Words{build_path("biopsy"), "fibers", "--json", "-p", program.pid_text()}));
    check_waits(listing, {{"sleeper", "sleep 16m"}});
  }
}

}  // namespace
}  // namespace biopsy::test
