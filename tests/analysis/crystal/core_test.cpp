#include <doctest/doctest.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>

#include "listing.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

std::string stacks_of(const Json& listing) {
  std::string text;
  for (const Json& fiber : listing["fibers"].items()) {
    text += "\n" + fiber["id"].text();
    for (const Json& frame : fiber["stack"].items()) text += " " + frame["address"].text();
  }
  return text;
}

struct WorkersCore {
  Scratch scratch;
  CrystalProcess workers{"workers", {"all wait"}};
  std::string path = scratch.path("core");
  std::string live;

  WorkersCore() {
    workers.wait_until_idle();
    live = stacks_of(workers.fibers());
    workers.write_core(path);
  }
};

TEST_CASE("a core gives the live stacks in every front end, and its faults are named") {
  const WorkersCore core;
  const std::string program = crystal_program("workers");
  CHECK(stacks_of(biopsy_json({"fibers", "--core", core.path})) == core.live);
  for (const Front debugger : kDebuggers) {
    const Words load = debugger == Front::kGdb
                           ? Words{"file " + program, "core-file " + core.path}
                           : Words{"version", "target create " + program + " -c " + core.path};
    const std::vector<Outcome> said = run_in_debugger(
        debugger, 0, {load[0], load[1], "fibers --json", "fibers select 'Worker 2'", "bt"});
    CHECK(stacks_of(Json::parse(said[2].out)) == core.live);
    CHECK_CONTAINS(said[4].out, "workers.cr:" + std::to_string(core.workers.line("# the wait")));
  }

  check_refused(biopsy({"fibers", "--core", core.path, "--exe", "/bin/ls"}),
                "the wrong executable");
  check_refused(biopsy({"fibers", "--core", program}), "is a program, not a core");
  check_refused(biopsy({"fibers", "--core", core.workers.source()}), "is not a core file");
  REQUIRE(truncate(core.path.c_str(), 1 << 20) == 0);
  check_refused(biopsy({"fibers", "--core", core.path}), "is cut short");
}

TEST_CASE("the kernel's core gives the live stacks too") {
  if (read_file("/proc/sys/kernel/core_pattern") != "core\n") return skip("cores go elsewhere");
  const Scratch scratch;
  Process workers({"env", "-C", scratch.path(), "prlimit", "--core=unlimited",
                   crystal_program("workers"), "all wait"});
  workers.wait_for("ready");
  workers.wait_until_idle();
  const std::string live = stacks_of(biopsy_json({"fibers", "-p", workers.pid_text()}));
  kill(workers.pid(), SIGQUIT);
  wait_until("the core is begun", [&] { return !scratch.names().empty(); });
  workers.finish();
  CHECK(stacks_of(biopsy_json({"fibers", "--core", scratch.path(scratch.names().at(0))})) == live);
}

// Most of a core is untouched stack, so damage goes to its headers and notes, and to words that
// look like addresses.
std::vector<size_t> tender_spots(const std::string& core) {
  Elf64_Ehdr header;
  std::memcpy(&header, core.data(), sizeof header);
  std::vector<size_t> spots;
  for (size_t at = 0; at < header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr); at += 4)
    spots.push_back(at);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, core.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    const bool is_note = segment.p_type == PT_NOTE;
    if (!is_note && (segment.p_flags & PF_W) == 0) continue;
    const char* bytes = core.data();
    for (size_t at = segment.p_offset; at + 8 <= segment.p_offset + segment.p_filesz; at += 8) {
      if (is_note || bytes[at + 5] != 0) spots.push_back(at);
    }
  }
  return spots;
}

TEST_CASE("a core with corrupt bytes never crashes or hangs the tool") {
  const WorkersCore core;
  const std::string original = read_file(core.path);
  const std::vector<size_t> spots = tender_spots(original);
  const Descriptor file(open(core.path.c_str(), O_WRONLY));
  std::mt19937 random(5);
  int listings = 0;
  for (int round = 0; round < 60; ++round) {
    std::vector<size_t> damaged(size_t{1} << round % 12);
    for (size_t& at : damaged) {
      at = spots[random() % spots.size()];
      const uint64_t noise = random();
      // Another address makes cycles, which noise would not.
      const void* bytes = random() % 2 == 0 ? static_cast<const void*>(&noise)
                                            : &original[spots[random() % spots.size()]];
      REQUIRE(pwrite(file.number(), bytes, 1 + random() % 8, static_cast<off_t>(at)) > 0);
    }
    const Outcome outcome = biopsy({"fibers", "--core", core.path, "--timeout", "1m"});
    INFO("round ", round, ": ", outcome.err);
    CHECK((outcome.exit_code == 0 ||
           (outcome.exit_code == 1 && outcome.err.starts_with("biopsy: "))));
    for (const char* sign :
         {"Sanitizer", "runtime error", "internal error", "gave up", "out of memory"}) {
      CHECK(!contains(outcome.err, sign));
    }
    listings += outcome.exit_code == 0 ? 1 : 0;
    for (const size_t at : damaged)
      REQUIRE(pwrite(file.number(), &original[at], 8, static_cast<off_t>(at)) == 8);
  }
  CHECK(listings > 10);
}

}  // namespace
}  // namespace biopsy::test
