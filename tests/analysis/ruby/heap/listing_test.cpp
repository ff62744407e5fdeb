#include "listing.h"

namespace biopsy::test {
namespace {

TEST_CASE("a random graph is listed as Ruby dumps it, and nearly so from a core") {
  int seed = 0;
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Process program(
        {ruby.executable, source_path("tests/programs/tangle.rb"), std::to_string(++seed)});
    program.wait_for("ready");
    compare_in_one_copy(program);
    compare_with_a_core(program);
  }
}

TEST_CASE("in a core, a module keeps its constants though a C struct points at their table") {
  constexpr const char* kPointsIntoModules = R"(
    require "fiddle"
    pointers = []
    100.times do |at|
      hoard = Object.const_set("Hoard#{at}", Module.new)
      hoard.const_set(:TEXT, "x" * 1_000_000)
      extension = Fiddle::Pointer.new(Fiddle.dlwrap(hoard))[24, 8].unpack1("Q")
      2000.times { pointers << Object.new }  # so that pages in any order come first
      pointers << Fiddle::Pointer.new(extension)
    end
    GC.start
    $stdout.sync = true
    puts "ready"
    sleep
  )";
  Process program({"/usr/bin/ruby", "-e", kPointsIntoModules});
  program.wait_for("ready");
  const Scratch scratch;
  const Json found = biopsy_json({"heap", "find", "--type", "Module", "-c", "100", "--core",
                                  program.write_core(scratch.path("core"))});
  const auto holds_its_text = [](const Json& each) {
    return each["retained_bytes"].integer() > 1'000'000;
  };
  CHECK(std::ranges::count_if(found["objects"].items(), holds_its_text) == 100);
}

}  // namespace
}  // namespace biopsy::test
