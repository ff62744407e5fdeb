#pragma once

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/front_ends.h"

namespace biopsy::test {

inline bool has_kernel_cores() {
  if (read_file("/proc/sys/kernel/core_pattern") == "core\n") return true;
  skip("cores go elsewhere");
  return false;
}

// The words that start crashes.rb, with little to dump.
inline Words crashing_ruby(const std::string& ruby, const std::string& how) {
  return {"env",
          "MALLOC_ARENA_MAX=1",
          "RUBY_THREAD_VM_STACK_SIZE=65536",
          "RUBY_THREAD_MACHINE_STACK_SIZE=262144",
          ruby,
          "--disable-gems",
          source_path("tests/programs/crashes.rb"),
          build_path("crashes.so"),
          how};
}

// A program that may leave a core.
class Dying : private Scratch, public Process {
 public:
  explicit Dying(const Words& words)
      : Process(Words{"env", "-C", path(), "prlimit", "--core=unlimited"} + words) {}

  // Waits for its end.
  std::string core() {
    if (outcome_.exit_code == 0) outcome_ = finish();
    REQUIRE_MESSAGE(names().size() == 1, outcome_.err);
    return path(names()[0]);
  }

  Json fibers(const Words& options = {}) {
    return biopsy_json(Words{"fibers", "--core", core()} + options);
  }

 private:
  Outcome outcome_;
};

// Whether functions whose names hold each of these come in this order.
inline void check_order(const Json& stack, const Words& functions) {
  std::string all;
  size_t found = 0;
  for (const Json& frame : stack.items()) {
    if (frame["function"].is_null()) continue;
    all += frame["function"].text() + "\n";
    if (found < functions.size() && contains(frame["function"].text(), functions[found])) ++found;
  }
  CHECK_MESSAGE(found == functions.size(), all);
}

inline void check_worker_crashed(const Json& listing, const std::string& signal,
                                 const std::string& address) {
  const Json& crash = listing["crash"];
  CHECK(crash["signal"].text() == signal);
  CHECK((crash["address"].is_null() ? "" : crash["address"].text()) == address);
  CHECK(crash["sender"].is_null());
  CHECK(crash["error"].is_null());
  const Json& worker = listing["fibers"][0];
  CHECK(worker["name"].text() == "worker");
  CHECK(worker["state"].text() == "running");
  CHECK(crash["fiber"].text() == worker["id"].text());
  CHECK(crash["thread"].integer() == worker["thread"].integer());
  CHECK(crash["stack"].items().size() == worker["stack"].items().size());
}

// `fibers` and `report` in each front end, of which the debuggers load the core themselves.
inline void check_headline(const std::string& program, const std::string& core,
                           const std::string& headline) {
  CHECK_MESSAGE(biopsy({"fibers", "--core", core}).out.starts_with(headline), headline);
  const Json report = biopsy_json({"report", "--core", core});
  CHECK(report["findings"][0]["kind"].text() == "crash");
  CHECK_CONTAINS(report["findings"][0]["summary"].text(), headline);
  CHECK_CONTAINS(headline, report["crash"]["signal"].text());
  for (const Front debugger : kDebuggers) {
    const Words load = debugger == Front::kGdb
                           ? Words{"file " + program, "core-file " + core}
                           : Words{"version", "target create " + program + " -c " + core};
    const std::vector<Outcome> said =
        run_in_debugger(debugger, 0, load + Words{"fibers", "report"});
    CHECK_CONTAINS(said[2].out, headline);
    CHECK_CONTAINS(said[3].out, headline);
  }
}

}  // namespace biopsy::test
