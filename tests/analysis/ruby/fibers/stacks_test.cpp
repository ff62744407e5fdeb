#include <algorithm>

#include "scene.h"

namespace biopsy::test {
namespace {

Words functions_of(const Json& fiber) {
  Words functions;
  for (const Json& frame : fiber["stack"].items()) {
    functions.push_back(frame["function"].is_null() ? "" : frame["function"].text());
  }
  return functions;
}

void check_scene(const Scene& scene) {
  const Json listing = scene.fibers();
  scene.check_stacks(listing);
  const Json& fibers = listing["fibers"];
  // Besides those: main, the spinner, the root fiber of the resumer, and one that never ran.
  CHECK(fibers.items().size() == scene.own()["scene"].items().size() + 4);
  CHECK(fibers.where("id", scene.own()["objects"]["unstarted"].text())["state"].text() == "new");
  CHECK(fibers.find("id", scene.own()["objects"]["finished"].text()) == nullptr);
  CHECK(fibers.where("name", "spinner")["state"].text() != "waiting");

  const Json& cycle = fibers.where("name", "cycle-a");
  CHECK(cycle["spawned_at"]["line"].integer() == line_of(stuck_source(), "# spawns cycle-a"));
  CHECK(functions_of(cycle).at(3) == "Bank::Locking#cross");
  CHECK(functions_of(fibers.where("name", "sleeper-0")).at(1) ==
        "block (2 levels) in Bank::Teller.rest");
}

TEST_CASE("every Ruby's stacks equal its own backtraces, stripped or not") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    check_scene(Scene({ruby.executable}));

    // Debian's are stripped already. musl loads no second copy in a library's place, so
    // end_to_end/builds strips that one.
    if (ruby.version.ends_with("debian") || ruby.version.ends_with("musl")) continue;
    const Scratch scratch;
    const std::string library = copy_library(ruby, scratch);
    REQUIRE(run({"strip", library}).exit_code == 0);
    const Scene stripped(with_library(ruby, library));
    const std::string maps = read_file("/proc/" + stripped.pid_text() + "/maps");
    REQUIRE(contains(maps, library));
    REQUIRE(!contains(maps, "libruby.so."));
    check_scene(stripped);
  }
}

TEST_CASE("stacks are the same under YJIT and with M:N threads") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    if (evaluate(ruby, "defined?(RubyVM::YJIT)").empty()) continue;
    check_scene(Scene({ruby.executable, "--yjit-call-threshold=1", "--yjit-exec-mem-size=16"}));
    if (ruby.version != "debian") check_scene(Scene({"env", "RUBY_MN_THREADS=1", ruby.executable}));
  }
}

TEST_CASE("parked fibers are all found when there are too many to read in the stop") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    check_scene(Scene({ruby.executable}, 600));
  }
}

TEST_CASE("native frames come before the Ruby frames") {
  const Scene scene({"/usr/bin/ruby"});
  const Words plain = functions_of(scene.fibers()["fibers"].where("name", "held"));
  const Words native = functions_of(scene.fibers({"--native"})["fibers"].where("name", "held"));
  REQUIRE(native.size() > plain.size());
  CHECK(Words(native.end() - std::ssize(plain), native.end()) == plain);
  CHECK(std::count(native.begin(), native.end(), "pthread_cond_wait") == 1);
}

TEST_CASE("the C frames that called the Ruby frames are not shown inside them") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const Scene scene({ruby.executable});
    const Json answer = scene.fibers({"--native"});
    CHECK(std::ranges::count(functions_of(answer["fibers"].where("name", "main")),
                             "ruby_run_node") == 0);
  }
}

// Ruby 3.2 installs its VM's types as one header, from which a library can be given DWARF.
void add_debug_info(const Runtime& ruby, const std::string& library, const Scratch& scratch) {
  const std::string header =
      evaluate(ruby, R"(Dir[RbConfig::CONFIG["rubyarchhdrdir"] + "/rb_mjit_min_header*"].first)");
  run({"mkdir", scratch.path("ruby"), scratch.path("internal")});
  for (const char* name : {"ruby/ruby.h", "internal.h", "vm_core.h", "iseq.h", "ractor_core.h",
                           "internal/class.h", "internal/imemo.h"}) {
    scratch.write(name, "");
  }
  scratch.write("ruby/io.h", "struct rb_io { long self; void* file; int fd; };");
  const std::string types = scratch.path("types.so");
  const Outcome compiled =
      run({"cc", "-w", "-shared", "-fPIC", "-g", "-fno-eliminate-unused-debug-types",
           "-DSERIES=302", "-include", header, "-I" + scratch.path(), "-o", types,
           source_path("analysis/ruby/vm/generator/types.c")});
  REQUIRE_MESSAGE(compiled.exit_code == 0, compiled.err);
  REQUIRE(run({"strip", library}).exit_code == 0);
  for (const std::string section : {".debug_info", ".debug_abbrev", ".debug_str"}) {
    const std::string bytes = section + "=" + scratch.path("section");
    REQUIRE(run({"objcopy", "--dump-section", bytes, types}).exit_code == 0);
    REQUIRE(run({"objcopy", "--add-section", bytes, library}).exit_code == 0);
  }
}

TEST_CASE("an unknown Ruby is read by its DWARF, and refused without") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version != "3.2") continue;
    const Scratch scratch;
    const std::string library = copy_library(ruby, scratch);
    std::string bytes = read_file(library);
    const std::string version = evaluate(ruby, "RUBY_VERSION") + '\0';
    for (size_t at = 0; (at = bytes.find(version, at)) != std::string::npos;) bytes[at] = '9';
    scratch.write("libruby.so", bytes);
    Words words = with_library(ruby, library);
    words.insert(words.end(), {"-e", "def wait = $stdin.read; puts :ready; $stdout.flush; wait"});
    {
      Process unknown(words);
      unknown.wait_for("ready");
      const Outcome refused = biopsy({"fibers", "-p", unknown.pid_text()});
      CHECK(refused.exit_code == 1);
      CHECK_CONTAINS(refused.err, "this release is unknown");
    }
    add_debug_info(ruby, library, scratch);
    Process described(words);
    described.wait_for("ready");
    wait_until("it is seen to read", [&] {
      const Json listing = biopsy_json({"fibers", "-p", described.pid_text()});
      return functions_of(listing["fibers"][0]) == Words{"IO#read", "Object#wait", "<main>"};
    });
  }
}

}  // namespace
}  // namespace biopsy::test
