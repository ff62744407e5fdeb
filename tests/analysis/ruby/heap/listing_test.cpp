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

// They lead to its tables, to the slots of its constants, to one constant's record, and to the
// leftover header of a chunk that was larger once.
TEST_CASE("in a core, stale pointers in C structs take nothing from a module") {
  constexpr const char* kPointsIntoModules = R"(
    require "fiddle"
    pointers = []
    100.times do |at|
      hoard = Object.const_set("Hoard#{at}", Module.new)
      hoard.const_set(:TEXT, "x" * 1_000_000)
      extension = Fiddle::Pointer.new(Fiddle.dlwrap(hoard))[24, 8].unpack1("Q")
      2000.times { pointers << Object.new }  # so that pages in any order come first
      constants = Fiddle::Pointer.new(extension)[24, 8].unpack1("Q")
      room, _, _, _, slots = Fiddle::Pointer.new(constants)[0, 24].unpack("L4Q")
      record = Fiddle::Pointer.new(slots)[0, 16 * room].unpack("Q*").each_slice(2).map(&:last).max
      [slots, record].each do |target|
        struct = Fiddle::Pointer.new(Fiddle.malloc(24))
        struct[0, 24] = [target, 0, 0].pack("Q3")
        pointers << Fiddle::Pointer.new(struct.to_i)
      end
      pointers << Fiddle::Pointer.new(extension)
      block = Fiddle::Pointer.new(Fiddle.malloc(1000))
      size = (block - 8)[0, 8].unpack1("Q") & ~7
      block[24, 16] = [size - 32 | 1, Fiddle.dlwrap(hoard::TEXT)].pack("QQ")
      pointers << Fiddle::Pointer.new(block.to_i + 32)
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

// malloc gives a little more than was asked for, and that still has what its last user left there.
TEST_CASE("in a core, a stale pointer past the end of a struct takes nothing from a module") {
  constexpr const char* kLeavesPointersBehind = R"(
    require "fiddle"
    def leave_behind(object, sizes)
      blocks = (sizes.to_a * 8).map { |bytes| Fiddle::Pointer.new(Fiddle.malloc(bytes), bytes) }
      blocks.each { |block| block[0, block.size] = [Fiddle.dlwrap(object)].pack("Q") * (block.size / 8) }
      blocks.each { |block| Fiddle.free(block.to_i) }
    end
    def hoard(name)
      outer = Object.const_set(name, Module.new)
      outer.const_set(:Inner, Module.new).tap { |inner| inner.const_set(:TEXT, "x" * 1_000_000) }
    end

    Thread.new do
      leave_behind(hoard("BesideFiber"), 504.step(712, 16))
      Thread.new { sleep }.then { |thread| Thread.pass until thread.stop? }

      leave_behind(hoard("BesideFile"), 200.step(328, 16))
      $file = File.open("/dev/null")

      link = Fiddle.malloc(32)
      Fiddle::Pointer.new(link - 8)[8, 40] = [0, 0, 0, 0, Fiddle.dlwrap(hoard("BesideLink"))].pack("Q*")
      Fiddle::Pointer.new(Fiddle::Handle::DEFAULT["optarg"])[0, 8] = [link].pack("Q")
      nil
    end.join
    GC.start
    $stdout.sync = true
    puts "ready"
    sleep
  )";
  const auto ruby = installed("ruby-3.3/bin/ruby");  // its fibers and files both leave room
  if (!ruby) return;
  Process program({*ruby, "-e", kLeavesPointersBehind});
  program.wait_for("ready");
  const Scratch scratch;
  const Json found = biopsy_json({"heap", "find", "--type", "Module", "-c", "6", "--core",
                                  program.write_core(scratch.path("core"))});
  std::set<std::string> holders;
  for (const Json& each : found["objects"].items()) {
    if (each["retained_bytes"].integer() > 1'000'000) holders.insert(each["label"].text());
  }
  for (const std::string name : {"BesideFiber", "BesideFile", "BesideLink"}) {
    CHECK_MESSAGE(holders.contains(name), name);
  }
}

}  // namespace
}  // namespace biopsy::test
