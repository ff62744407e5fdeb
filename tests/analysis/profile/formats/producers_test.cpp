#include <doctest/doctest.h>
#include <fmt/core.h>

#include "recordings.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

TEST_CASE("ruby-prof's callgrind file gives the calls and times that ruby-prof reports") {
  const Scratch scratch;
  const Json truth = Json::parse(output_of(
      {"/usr/bin/ruby", source_path("tests/programs/ruby_prof_callgrind.rb"), scratch.path()}));
  const Recording recording = parsed(read_file(scratch.path(scratch.names().at(0))));
  const CallGraph::Function fib = function_named(recording, "Object::fib");
  CHECK(fib.calls == 3 * 1973);
  CHECK(fib.frame.file.ends_with("/ruby_prof_callgrind.rb"));
  CHECK(fib.self == doctest::Approx(truth["self"].number() * 1e9).epsilon(0.02));
  CHECK(fib.total == doctest::Approx(truth["total"].number() * 1e9).epsilon(0.02));
  CHECK(recording.mode == "wall");
}

TEST_CASE("valgrind's file gives its total, and counts recursion once") {
  const Scratch scratch;
  output_of({"cc", "-g", "-o", scratch.path("cycle"), source_path("tests/programs/call_cycle.c")});
  for (const std::string detail : {"no", "yes"}) {
    output_of({"valgrind", "--tool=callgrind", "--callgrind-out-file=" + scratch.path("out"),
               "--dump-instr=" + detail, "--collect-jumps=" + detail, "--cache-sim=" + detail,
               scratch.path("cycle")});
    const std::string text = read_file(scratch.path("out"));
    const Recording recording = parsed(text);
    CHECK_CONTAINS(text, fmt::format("\ntotals: {}", rounded(recording.graph->total())));
    const CallGraph::Function even = function_named(recording, "is_even");
    const CallGraph::Function odd = function_named(recording, "is_odd");
    CHECK(even.calls == 51);
    CHECK(odd.calls == 50);
    CHECK(even.total == even.self + odd.self);
    CHECK(odd.total < even.total);
    CHECK(even.frame.file.ends_with("/call_cycle.c"));
    CHECK(even.frame.line == line_of(source_path("tests/programs/call_cycle.c"), "is_even(int"));
    const CallGraph::Function main = function_named(recording, "main");
    CHECK(main.total == main.self + even.total);
  }
}

TEST_CASE("a Go program's profile has its inlined calls, and pprof's figures") {
  const Scratch scratch;
  const std::string file = scratch.path("heap.pb.gz");
  output_of({"go", "run", source_path("tests/programs/go_profile.go"), file});
  const Recording recording = parsed(read_file(file));
  CHECK(recording.profile.measures()[0].name == "alloc_space");
  CHECK(function_named(recording, "main.inlined").self == 100 * 4096);
  CHECK(function_named(recording, "main.fill").self == 0);
  CHECK(function_named(recording, "main.fill").total == 100 * 4096);
  CHECK_CONTAINS(output_of({"go", "tool", "pprof", "-top", "-unit=B", file}),
                 fmt::format("of {}B total", rounded(recording.profile.totals(0)[kEmptyStack])));
}

}  // namespace biopsy::test
