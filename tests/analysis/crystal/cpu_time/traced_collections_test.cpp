#include <doctest/doctest.h>

#include <cmath>
#include <sstream>

#include "base/text.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

// The time of the trace's line that starts with `name`.
double time_of(const std::string& trace, const std::string& name) {
  return std::stod(trace.substr(trace.find(name + " ") + name.size(), 24));
}

TEST_CASE("collections that are briefer than a look get the time that the program measures") {
  const auto build = crystal_build("1.21-tracing-release");
  if (!build) return;
  const Scratch scratch;
  Process program({build->of("collections").program()});
  program.wait_for("ready");
  biopsy_json({"tracing", "on", "sched", "--to", scratch.path("trace"), "--for", "2s", "--max-size",
               "1G", "-p", program.pid_text(), "--max-pause", "5s"});
  wait_until("the trace's end", [&] {
    return contains(output_of({"tail", "-c", "40", scratch.path("trace")}), "\nbiopsy.end ");
  });
  biopsy_json({"tracing", "off", "-p", program.pid_text(), "--max-pause", "5s"});
  const std::string trace = read_file(scratch.path("trace"));
  const double from = time_of(trace, "biopsy.trace");
  const double to = time_of(trace, "biopsy.end");

  double whole_ms = 0;
  double marking_ms = 0;
  std::istringstream collections(program.finish().out);
  for (double start = 0, end = 0, mark_start = 0, mark_end = 0;
       collections >> start >> end >> mark_start >> mark_end;) {
    if (start < from || end > to) continue;
    whole_ms += (end - start) / 1e6;
    marking_ms += (mark_end - mark_start) / 1e6;
  }
  REQUIRE(marking_ms > 100);

  double reported_ms = 0;
  const Json report = biopsy_json({"tracing", "report", scratch.path("trace")});
  for (const Json& thread : report["threads"].items()) {
    reported_ms += thread["collector_ms"].number();
  }
  // A look sees all of the marking, and some of the rest. There is one in 2 ms at least.
  const auto five_deviations = [](double ms) { return 5 * 2 * std::sqrt(ms / 2); };
  CHECK(reported_ms > marking_ms - five_deviations(marking_ms));
  CHECK(reported_ms < whole_ms + five_deviations(whole_ms));
}

}  // namespace
}  // namespace biopsy::test
