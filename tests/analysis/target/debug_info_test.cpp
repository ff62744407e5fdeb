#include "target/symbols/debug_info.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

constexpr const char* kSource = "tests/programs/inlined.c";

std::unique_ptr<ElfFile> open_elf(const std::string& path) {
  return ElfFile::open(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

std::string compile(const Scratch& scratch, const std::string& debug_flag) {
  const Outcome built =
      run({"cc", "-O2", debug_flag, source_path(kSource), "-o", scratch.path("inlined")});
  REQUIRE_MESSAGE(built.exit_code == 0, built.err);
  return scratch.path("inlined");
}

TEST_CASE("every byte of a function has the inlined frames that addr2line gives") {
  const Scratch scratch;
  for (const std::string debug_flag : {"-gdwarf-4", "-gdwarf-5"}) {
    const std::string program = compile(scratch, debug_flag);
    const auto file = open_elf(program);
    const DebugInfo info(*file);
    const ElfFile::Symbol* outer = file->symbol_named("outer");
    REQUIRE(outer != nullptr);

    Words peer{"addr2line", "--functions", "--inlines", "--basenames", "-e", program};
    std::string ours;
    for (uint64_t address = outer->address; address < outer->address + outer->size; ++address) {
      CHECK(file->function_at(address) == outer);
      peer.push_back(to_string(Address(address)));
      for (const Frame& frame : info.frames_at(address)) {
        ours += fmt::format("{}\n{}:{}\n", frame.function, base_name(frame.file), frame.line);
        CHECK(frame.column > 0);
      }
    }
    CHECK(file->function_at(outer->address + outer->size) != outer);

    const std::string printed = run(peer).out;
    std::string theirs;
    for (const std::string_view line : split(printed, '\n')) {
      theirs += fmt::format("{}\n", line.substr(0, line.find(" (discriminator")));
    }
    CHECK_CONTAINS(theirs, fmt::format("\nmiddle\ninlined.c:{}\nouter\n",
                                       line_of(source_path(kSource), "inner(doubled)")));
    CHECK(ours == theirs);
  }
}

TEST_CASE("each inlined function is defined at the line where the source has it") {
  const Scratch scratch;
  const auto file = open_elf(compile(scratch, "-g"));
  const DebugInfo info(*file);
  const ElfFile::Symbol* outer = file->symbol_named("outer");
  REQUIRE(outer != nullptr);

  size_t deepest = 0;
  for (uint64_t address = outer->address; address < outer->address + outer->size; ++address) {
    const std::vector<Frame> frames = info.frames_at(address);
    const std::vector<Frame> definitions = info.definitions_at(address);
    REQUIRE(definitions.size() == frames.size());
    deepest = std::max(deepest, frames.size());
    for (size_t level = 0; level < frames.size(); ++level) {
      const std::string heading = " " + frames[level].function + "(int ";
      CHECK(definitions[level].function == frames[level].function);
      CHECK(definitions[level].line == line_of(source_path(kSource), heading));
    }
  }
  CHECK(deepest == 3);
}

TEST_CASE("a file without DWARF, cut short or not ELF gives no frames") {
  const Scratch scratch;
  const auto plain = open_elf(compile(scratch, "-g0"));
  const uint64_t outer = plain->symbol_named("outer")->address;
  CHECK(DebugInfo(*plain).frames_at(outer).empty());

  const std::string whole = read_file(compile(scratch, "-g"));
  const auto cut = ElfFile::from_image(whole.substr(0, whole.size() / 2));
  CHECK((cut == nullptr || DebugInfo(*cut).frames_at(outer).empty()));
  CHECK(open_elf(scratch.write("text", "not a program")) == nullptr);
  CHECK(open_elf(scratch.path("absent")) == nullptr);
}

}  // namespace
}  // namespace biopsy::test
