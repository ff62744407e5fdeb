#include "kernel_core.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

Words crashing(const CrystalBuild& build, const Words& how) {
  return Words{build.of("crashes").program(), build_path("crashes.so")} + how;
}

// The oldest and the newest, or with BIOPSY_SOAK_BUILDS all that can load a library and have names.
std::vector<CrystalBuild> builds() {
  std::vector<CrystalBuild> all = crystal_builds();
  std::erase_if(all, [](const CrystalBuild& build) {
    if (std::getenv("BIOPSY_SOAK_BUILDS") == nullptr) return build.kind != "default";
    return build.is_stripped() || build.kind == "static" || build.kind == "musl";
  });
  return all;
}

TEST_CASE("a Crystal core has the signal, and the fiber with its C and Crystal frames") {
  if (!has_kernel_cores()) return;
  for (const CrystalBuild& build : builds()) {
    INFO(build.name());
    const Json of_segv = Dying(crashing(build, {"segv", "unhandled"})).fibers();
    check_worker_crashed(of_segv, "SIGSEGV", "0x8");
    check_order(of_segv["crash"]["stack"], {"strlen", "die_in_c", "resize"});

    const Json of_bus = Dying(crashing(build, {"bus", "unhandled"})).fibers();
    check_worker_crashed(of_bus, "SIGBUS", "0x40000000");
    check_order(of_bus["crash"]["stack"], {"die_in_c", "resize"});

    const Json of_abort = Dying(crashing(build, {"abort"})).fibers();
    check_worker_crashed(of_abort, "SIGABRT", "");
    check_order(of_abort["crash"]["stack"], {"abort", "die_in_c", "resize"});

    // Here Crystal's handler runs, and faults in turn while it prints the stack.
    const Json of_jump = Dying(crashing(build, {"jump"})).fibers();
    check_worker_crashed(of_jump, "SIGSEGV", "0x10");
    CHECK(of_jump["crash"]["stack"][0]["address"].text() == "0x10");
    check_order(of_jump["crash"]["stack"], {"die_in_c", "resize"});
  }
}

TEST_CASE("fibers and report open with a Crystal's crash in every front end") {
  if (!has_kernel_cores()) return;
  const Words words = crashing(*crystal_build("1.6-default"), {"abort"});
  check_headline(words[0], Dying(words).core(), "Crashed: SIGABRT in abort, from resize");
}

TEST_CASE("a fiber that overflowed its stack is named") {
  if (!has_kernel_cores()) return;
  const Json listing =
      Dying(crashing(*crystal_build("1.6-default"), {"overflow", "unhandled"})).fibers();
  CHECK(listing["crash"]["fiber"].text() == listing["fibers"].where("name", "worker")["id"].text());
  check_order(listing["crash"]["stack"], {"recurse", "recurse", "recurse"});
}

TEST_CASE("a core that gdb made at a fault is a crash, and one made at a breakpoint is none") {
  const Scratch scratch;
  const std::string early = scratch.path("early");
  const std::string late = scratch.path("late");
  run(Words{"gdb", "-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "break die_in_c",
            "-ex", "run", "-ex", "gcore " + early, "-ex", "continue", "-ex", "gcore " + late,
            "--args"} +
      crashing(*crystal_build("1.6-default"), {"segv"}));
  CHECK(biopsy_json({"fibers", "--core", early})["crash"].is_null());
  check_worker_crashed(biopsy_json({"fibers", "--core", late}), "SIGSEGV", "0x8");
}

}  // namespace
}  // namespace biopsy::test
