#include <filesystem>

#include "commands.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

void check_main_commands(const Words& ruby) {
  const Waiting still(ruby + waits_rb());
  check_ruby_waits(still.ask({"fibers"}), still);
  const Waiting busy(ruby + waits_rb("busy"));
  const Json profile = busy.ask({"profile", "-d", "500ms"});
  check_counter_is_first(profile);
  for (const Json& note : profile["notes"].items()) FAIL_CHECK(note.text());

  RubyHolder holder("io", ruby);
  const Words on_it{"-p", holder.pid_text(), "--max-pause", "10s"};
  check_holdings(biopsy_json(Words{"heap", "summary"} + on_it));
  holder.check_undisturbed();
}

std::string library_of(const std::string& ruby) {
  return output_of({ruby, "-e", "print File.read('/proc/self/maps')[%r{/\\S*libruby\\S*}]"});
}

// A Ruby whose library is a stripped copy, with its debug information in a file of its own.
struct SplitRuby {
  explicit SplitRuby(const std::string& ruby) {
    output_of({"objcopy", "--only-keep-debug", library_of(ruby), debug_file});
    output_of({"objcopy", "--strip-all", "--add-gnu-debuglink=" + debug_file, library_of(ruby),
               scratch.path("libruby.so.3.3")});
    words = {"env", "LD_LIBRARY_PATH=" + scratch.path(), ruby};
  }

  Scratch scratch;
  std::string debug_file = scratch.path("libruby.debug");
  Words words;
};

TEST_CASE("Debian 13's Ruby and one on musl answer as the usual builds do") {
  for (const Runtime& ruby : other_rubies()) {
    INFO(ruby.version);
    check_main_commands({ruby.executable});
  }
}

TEST_CASE("so does a Ruby with jemalloc preloaded") {
  check_main_commands({"env", "LD_PRELOAD=libjemalloc.so.2", "/usr/bin/ruby"});
}

TEST_CASE("on musl, a thread may end in the copy while the one with the GVL starts another") {
  const auto ruby = installed("musl/ruby/bin/ruby");
  if (!ruby) return;
  const Scratch scratch;
  const std::string extension = scratch.path("ending_thread.so");
  output_of({"musl-gcc", "-shared", "-fPIC", "-o", extension,
             source_path("tests/programs/ending_thread.c")});
  Process program({*ruby, "-e",
                   "class Kept; end; KEPT = Array.new(321) { Kept.new }; require ARGV[0]; sleep",
                   extension});
  program.wait_for("ready");
  const Outcome outcome =
      biopsy({"heap", "summary", "--json", "-p", program.pid_text(), "--max-pause", "10s"});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK(!contains(outcome.err, "another copy"));
  const Json summary = Json::parse(outcome.out);
  CHECK(!summary["estimated"].flag());
  CHECK(summary["by_type"].where("type", "Kept")["objects"].integer() == 321);
}

TEST_CASE("a stripped Ruby on musl works, and gets its names from wherever its debug file is") {
  const auto ruby = installed("musl/ruby/bin/ruby");
  if (!ruby) return;
  const SplitRuby split(*ruby);
  const Waiting program(split.words + waits_rb());
  const auto has_names = [&](const Words& options) {
    const Words words{build_path("biopsy"), "fibers", "--native", "--json", "-p",
                      program.pid_text()};
    const Json listing = Json::parse(output_of(Words{"env", "DEBUGINFOD_URLS="} + words + options));
    // No export has this name, and it lies beyond frames of musl's that have no unwind table.
    return listing["fibers"].where("name", "sleeper")["stack"].find("function", "rb_f_sleep") !=
           nullptr;
  };
  CHECK(has_names({}));

  fs::remove(split.debug_file);
  CHECK(!has_names({}));
  CHECK(has_names({"--symbols", library_of(*ruby)}));
  fs::copy_file(build_path("biopsy"), split.debug_file);
  CHECK(!has_names({}));
  check_refused(biopsy({"fibers", "-p", program.pid_text(), "--symbols", split.debug_file}),
                "is not the same build");
  check_main_commands(split.words);
}

TEST_CASE("a worker thread of io_uring is no obstacle, and its request goes on") {
  const Words preloaded{"env", "LD_PRELOAD=" + build_path("libio_worker.so"), "/usr/bin/ruby"};
  for (const Front front : kFronts) {
    INFO(name_of(front));
    RubyHolder holder("asleep", preloaded);
    const std::string of_process = "cat /proc/" + holder.pid_text();
    if (!contains(output_of({"sh", "-c", of_process + "/task/*/comm"}), "iou-wrk")) {
      return skip("this kernel does not allow io_uring");
    }
    const Outcome summary = run_in(front, holder.pid(), "heap summary --json --quiet");
    REQUIRE_MESSAGE(summary.exit_code == 0, summary.out, summary.err);
    check_holdings(Json::parse(summary.out));
    if (front != Front::kShell) continue;  // a debugger has stopped every thread itself
    CHECK_CONTAINS(output_of({"sh", "-c", of_process + "/fdinfo/*"}), "CqTail:\t0\n");
    holder.check_undisturbed();
  }
}

}  // namespace
}  // namespace biopsy::test
