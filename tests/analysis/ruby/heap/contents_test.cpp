// What a dump says, against what the Ruby that it is of says.

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

class Dumped : public Process {
 public:
  Dumped(const std::string& ruby, const Words& program) : Process(Words{ruby} + program) {
    wait_for("ready");
    biopsy_json({"heap", "dump", file, "-p", pid_text(), "--max-pause", "10s"});
  }

 private:
  Scratch scratch_;

 public:
  const std::string file = scratch_.path("heap.json");
};

Words script(const std::string& code) {
  return {"--disable-gems", "-e", code + "\nputs 'ready'; $stdout.flush; gets"};
}

TEST_CASE("what is live in a dump is what a real collection keeps, whichever root has it") {
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    Dumped program(ruby.executable, {source_path("tests/programs/scenes/roots.rb")});
    const Outcome types = biopsy({"heap", "types", program.file, "--json"});
    CHECK(types.err == "");
    const Json said = Json::parse(types.out)["types"];
    const Json kept = Json::parse(program.finish("\n").out);
    CHECK(kept.where("type", "ByFinalizerBlock")["objects"].integer() == 100);
    CHECK(kept.where("type", "ByNothing")["objects"].integer() < 5);
    for (const Json& own : kept.items()) {
      INFO(own["type"].text());
      const Json* row = said.find("type", own["type"].text());
      // A stale word on a stack may keep a few more, on either side.
      CHECK(std::abs((row != nullptr ? (*row)["objects"].integer() : 0) -
                     own["objects"].integer()) < 5);
    }
  }
}

TEST_CASE("a Ruby with over a thousand threads, all asleep, can be dumped") {
  const std::string sleepers =
      "all = Array.new(1200) { Thread.new { sleep } }; Thread.pass until all.all?(&:stop?)";
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    const Dumped program(ruby.executable, script(sleepers));
    const Json types = biopsy_json({"heap", "types", program.file})["types"];
    CHECK(types.where("type", "Thread")["objects"].integer() == 1201);
  }
}

TEST_CASE("a thread whose queue only a finalizer holds can still wake") {
  for (const Runtime& ruby : rubies()) {
    Dumped program(ruby.executable, script(R"(
      def waiter(queue); Thread.new { queue.pop }; end
      def closer(queue); proc { queue.close }; end
      def start; queue = Queue.new; ObjectSpace.define_finalizer($handle, closer(queue)); waiter(queue).name = "w"; end
      $handle = Object.new
      Thread.new { start }.join
      Thread.pass until Thread.list.count(&:stop?) == 1)"));
    const Json said = biopsy_json({"fibers", "-p", program.pid_text(), "--max-pause", "10s"});
    CHECK(said["left_out"]["never_wakes"].is_null());
    CHECK_MESSAGE(said["fibers"].where("name", "w")["stuck"].is_null(), ruby.version);
  }
}

TEST_CASE("a Proc is labelled with the place of its block, also in place") {
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    const Dumped program(ruby.executable, script("\n\n$kept = proc {}"));
    CHECK_CONTAINS(biopsy({"heap", "find", program.file, "-t", "Proc"}).out, "-e:3");
    CHECK_CONTAINS(
        biopsy({"heap", "find", "-p", program.pid_text(), "--in-place", "-t", "Proc"}).out, "-e:3");
  }
}

TEST_CASE("every control character reads back, though Ruby 2.7 writes them in decimal") {
  for (const Runtime& ruby : rubies()) {
    const Dumped program(ruby.executable,
                         script(R"($kept = (1..31).map { |code| "mark#{code.chr}#{code}." })"));
    const Json found =
        biopsy_json({"heap", "find", program.file, "-s", "mark", "-c", "999"})["objects"];
    for (int code = 1; code <= 31; ++code) {
      const std::string value =
          "mark" + std::string(1, static_cast<char>(code)) + std::to_string(code) + ".";
      CHECK_MESSAGE(found.find("label", '"' + value + '"') != nullptr, ruby.version, ", ", code);
    }
  }
}

TEST_CASE("a dump that was cut at a line's end gets a warning, whoever wrote it") {
  const Dumped program("/usr/bin/ruby", script(""));
  const std::string dump = read_file(program.file);
  const auto warning_for = [&](size_t from, size_t to) {
    return biopsy({"heap", "summary", "-"}, dump.substr(from, dump.rfind('\n', to) + 1 - from)).err;
  };
  const size_t second_line = dump.find('\n') + 1;
  CHECK(warning_for(0, dump.size()) == "");
  CHECK_CONTAINS(warning_for(0, dump.size() - 2), "is cut short");
  CHECK(warning_for(second_line, dump.size() - 2) == "");  // as Ruby alone writes it
  CHECK_CONTAINS(warning_for(second_line, dump.size() / 2), "lead to objects that it lacks");
}

}  // namespace
}  // namespace biopsy::test
