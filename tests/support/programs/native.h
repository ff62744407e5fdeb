#pragma once

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {

inline const Words kWithJemalloc{"env", "LD_PRELOAD=libjemalloc.so.2"};

inline Words native_ruby(const std::string& ruby = "/usr/bin/ruby") {
  return {ruby, "--disable-gems", source_path("tests/programs/native.rb"),
          build_path("native_work.so")};
}

inline Words native_crystal(const CrystalBuild& build) {
  return {build.of("native").program(), build_path("native_work.so")};
}

// `heap track`, from when its hooks are in.
class Tracker : public Process {
 public:
  Tracker(int pid, const Words& options = {})
      : Process(Words{"sh", "-c", R"(exec "$@" 2>&1)", "sh", build_path("biopsy"), "heap", "track",
                      "--native", "--json", "--max-pause", "10s", "-p", std::to_string(pid)} +
                options) {
    wait_for("Recording");
  }

  Json result() {
    const Outcome outcome = interrupt();
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
    return Json::parse(outcome.out.substr(outcome.out.find('{')));
  }
};

// tests/programs/native.rb or native.cr, running and ready.
class Native : public Process {
 public:
  explicit Native(const Words& words) : Process(words) { wait_for("ready"); }

  double call(const std::string& line) {
    send(line + "\n");
    return std::stod(read_line());
  }

  Json ask(const Words& command) const {
    return biopsy_json(command + Words{"-p", pid_text(), "--max-pause", "10s"});
  }

  Json track(const std::string& line, const Words& options = {}) {
    Tracker tracker(pid(), options);
    call(line);
    return tracker.result();
  }
};

// The place of the first frame whose function ends so; past the end if there is none.
inline size_t depth_of(const Json& site, const std::string& function) {
  size_t depth = 0;
  for (const Json& frame : site["stack"].items()) {
    if (!frame["function"].is_null() && frame["function"].text().ends_with(function)) break;
    ++depth;
  }
  return depth;
}

inline double sum_through(const Json& tracked, const std::string& function,
                          const std::string& key = "live_bytes") {
  double sum = 0;
  for (const Json& site : tracked["sites"].items()) {
    if (depth_of(site, function) < site["stack"].items().size()) sum += site[key].number();
  }
  return sum;
}

inline doctest::Approx within(double part, double of) {
  return doctest::Approx(of).epsilon(part / (1 + part));
}

}  // namespace biopsy::test
