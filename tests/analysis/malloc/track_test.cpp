#include "support/answers.h"
#include "support/front_ends.h"
#include "support/programs/native.h"

namespace biopsy::test {
namespace {

// Each of 600 is drawn with a chance of a half or more, so a fifth is five standard deviations.
void check_leak(const Json& tracked, const std::string& source) {
  const Json& site = tracked["sites"][0];
  const size_t in_c = depth_of(site, "leak_buffer");
  const size_t caller = depth_of(site, "create_call");
  REQUIRE(caller < site["stack"].items().size());
  CHECK(in_c == 0);
  CHECK(site["stack"][in_c]["file"].text().ends_with("native_work.c"));
  CHECK(site["stack"][caller]["line"].integer() == line_of(source, "# the leak"));
  CHECK(site["live_bytes"].number() == within(0.2, 600 * 32'768));
  CHECK(tracked["live_bytes"].number() == within(0.05, site["live_bytes"].number()));
  CHECK(notes_of(tracked) == "");
}

TEST_CASE("a leak in C is first, with its Ruby line, on every Ruby under glibc and jemalloc") {
  for (const Runtime& ruby : rubies()) {
    for (const Words& preload : {Words(), kWithJemalloc}) {
      if (ruby.version.ends_with("musl") && !preload.empty()) continue;
      INFO("Ruby ", ruby.version, preload.empty() ? "" : " with jemalloc");
      Native program(preload + native_ruby(ruby.executable));
      check_leak(program.track(preload.empty() ? "calls 600" : "calls_in_a_fiber 600"),
                 source_path("tests/programs/native.rb"));
    }
  }
}

TEST_CASE("a leak in a C library is found from Crystal") {
  for (const char* name : {"1.6-default", "1.21-default"}) {
    const auto build = crystal_build(name);
    if (!build) continue;
    INFO(name);
    Native program(native_crystal(*build));
    const Json tracked = program.track("calls 600");
    CHECK(depth_of(tracked["sites"][0], "leak_buffer") == 0);
    CHECK(sum_through(tracked, "create_call") == within(0.2, 600 * 32'768));
    CHECK(tracked["live_bytes"].number() == within(0.05, sum_through(tracked, "create_call")));
  }
}

TEST_CASE("each way to allocate and to free is counted once") {
  std::vector<Words> programs{native_ruby(), kWithJemalloc + native_ruby()};
  for (const Runtime& ruby : other_rubies()) programs.push_back(native_ruby(ruby.executable));
  for (const Words& words : programs) {
    INFO(words[0]);
    Native program(words);
    const bool has_cpp = program.call("leak_each_kind 0") == 1;
    CHECK((has_cpp || contains(words[0], "musl")));
    const Json tracked = program.track("leak_each_kind 20", {"--every"});
    for (const std::string kind :
         {"calloc_3000", "realloc_900000", "realloc_of_null_700", "aligned_4096", "strdup_6",
          "posix_memalign_800", "mmap_8192", "mremap_65536", "new_500"}) {
      if (kind == "new_500" && !has_cpp) continue;
      INFO(kind);
      CHECK(sum_through(tracked, kind) == 20 * std::stod(kind.substr(kind.rfind('_') + 1)));
      CHECK(sum_through(tracked, kind, "allocations") == 40);
    }
  }
}

TEST_CASE("a buffer that goes on growing by realloc is alive, once") {
  Native program(native_ruby());
  const double before = program.call("grow_buffer 10000000");
  program.call("grows_for_ever 1");
  const Json tracked = program.ask({"heap", "track", "-d", "300ms", "--every"});
  CHECK(sum_through(tracked, "grow_buffer") > before);
  CHECK(sum_through(tracked, "grow_buffer") <= program.call("grow_buffer 1"));
}

TEST_CASE("what garbage owns is not alive") {
  Native program(native_ruby());
  const Json tracked = program.track("garbage 500", {"--every"});
  CHECK(sum_through(tracked, "scratch", "bytes") >= 500 * 20'000);
  CHECK(sum_through(tracked, "scratch") < 20 * 20'000);  // the C stack may hold the last few
}

TEST_CASE("a call through a pointer, without the GVL, has its Ruby line") {
  const auto file = shared_file("cases/native_leak.rb");
  if (!file) return;
  Process program({"/usr/bin/ruby", *file});
  program.wait_for("ready");
  const Scratch scratch;
  const Json tracked = biopsy_json({"heap", "track", "-p", program.pid_text(), "-d", "500ms", "-o",
                                    scratch.path("alive.svg"), "--max-pause", "10s"});
  CHECK(sum_through(tracked, "create_call") == tracked["sites"][0]["live_bytes"].number());
  CHECK_CONTAINS(read_file(scratch.path("alive.svg")), "create_call");
}

TEST_CASE("a Ruby that biopsy starts is tracked to its exit") {
  Process command({"sh", "-c", R"(exec "$@" 2>&1)", "sh", build_path("biopsy"), "heap", "track",
                   "--every", "--json", "--", "/usr/bin/ruby", "-r", build_path("native_work.so"),
                   "-e", "$stdin.read; 7.times { leak_buffer(1000) }"});
  command.wait_for("Recording");
  const std::string out = command.finish().out;
  const Json tracked = Json::parse(out.substr(out.find('{')));
  CHECK(tracked["exit_status"].integer() == 0);
  CHECK(sum_through(tracked, "leak_buffer") == 7000);
}

TEST_CASE("it works in the debuggers") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    Native program(native_ruby());
    program.call("calls_for_ever 0");
    CHECK_CONTAINS(run_in(debugger, program.pid(), "heap track -d 500ms -c 1").out, "create_call");
    CHECK(program.call("calls 3") == 3);
  }
}

}  // namespace
}  // namespace biopsy::test
